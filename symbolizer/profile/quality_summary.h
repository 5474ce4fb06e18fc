/* How good a profile is: the counters of quality.h, added up. */
#pragma once

#include "symbolizer/profile/profile.h"

struct quality_cause {
    /* Lives as long as the profile. */
    const char *name;
    uint64_t count;
};

struct quality_causes {
    uint64_t total;
    /* The most frequent first. */
    VECTOR(struct quality_cause) causes;
};

struct quality_summary {
    uint64_t java_agent;
    uint64_t java_walker;
    uint64_t java_incomplete;
    uint64_t java_compared;
    uint64_t java_agreed;
    uint64_t truncated;
    uint64_t unnamed;
    struct quality_causes lost;
    struct quality_causes incomplete;
    struct quality_causes agent_failed;
    struct quality_causes lacking_tags;
    /* By event. */
    struct quality_causes thinned;
};

/* Sums the counters of one process, or all counters for PROFILE_NO_PROCESS. */
void quality_summary_build(const struct profile *profile, uint32_t process,
                           struct quality_summary *summary);
void quality_summary_free(struct quality_summary *summary);

static inline uint64_t quality_summary_java_stacks(const struct quality_summary *summary)
{
    return summary->java_agent + summary->java_walker + summary->java_incomplete;
}
