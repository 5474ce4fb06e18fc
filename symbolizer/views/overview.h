/* What a profile holds and how good it is, as `info` shows it. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/quality_summary.h"

struct overview_event {
    const struct profile_event *event;
    double samples;
    uint64_t weight;
};

struct overview_process {
    uint32_t id;
    double samples;
};

struct overview {
    const struct profile *profile;
    struct quality_summary quality;
    /* Of all events, with those that weigh in as `[lost]`. */
    double samples;
    /* In the profile's order. */
    VECTOR(struct overview_event) events;
    /* Those that have a pid or a name, the busiest first. */
    VECTOR(struct overview_process) processes;
};

/* Returns 0, or the negative errno of `sample_log_visit`. Free the overview either way. */
int overview_build(const struct profile *profile, struct overview *overview);
void overview_free(struct overview *overview);

/* Lists every JVM, and the other processes up to `process_limit` rows in all. */
void overview_add_text(const struct overview *overview, size_t process_limit, struct buffer *out);
void overview_add_json(const struct overview *overview, struct buffer *out);

/* `2025-03-01T12:00:00.250Z` */
void overview_add_time(struct buffer *out, uint64_t unix_ns);
