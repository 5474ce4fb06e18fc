/* What a summary says, before it is put as text or as JSON. Names are ids in `report->names`, and 0
 * where there is none. */
#pragma once

#include "symbolizer/report/stack_totals.h"
#include "symbolizer/report/tag_totals.h"
#include "symbolizer/views/stalls/episodes.h"

enum time_part {
    PART_APPLICATION,
    PART_JIT,
    PART_GC,
    PART_JVM,
    PART_NATIVE,
    PART_KERNEL,
    PART_UNKNOWN,
    PART_COUNT,
};

/* In the text. With their heading, they take their room from the hot paths. */
enum { FINDINGS_STALL_ROWS = 2 };

/* An amount is in the event's unit, or in samples unless `findings.by_weight`. */
struct process_finding {
    uint32_t name;
    /* Of the first that has this name. */
    uint32_t pid;
    size_t process_count;
    double amount;
    /* Its own method, or the JVM's activity, in which it spent most. */
    uint32_t hottest;
    double hottest_amount;
};

struct path_finding {
    uint32_t name;
    unsigned depth;
    bool is_own;
    double amount;
};

struct leaf_finding {
    /* A method, a class or an activity. */
    uint32_t name;
    double amount;
    /* An activity's hottest leaf. */
    uint32_t inside;
    /* Of its nearest Java callers, or callers of its own program, the one with the most of it. */
    uint32_t caller;
    double caller_amount;
};

struct wait_finding {
    uint32_t process;
    uint32_t pool;
    enum thread_state state;
    uint32_t activity;
    /* The application's method, and the library's or the JDK's that it called. */
    uint32_t site;
    uint32_t call;
    /* A virtual thread sleeps without leaving its carrier. */
    bool is_pinned;
    double amount;
};

struct pool_finding {
    uint32_t name;
    double amount;
};

typedef VECTOR(struct path_finding) path_findings;

/* Each list has its largest first, but for the hot paths, which are a tree in preorder. */
struct findings {
    const struct report *report;
    struct tally total;
    double seconds;
    bool by_weight;
    bool is_cpu_time;
    bool has_states;
    /* Its samples end in a class. */
    bool has_classes;
    /* Of all samples, and of those that are not of idle threads. Shares are of the second. */
    double amount;
    double active_amount;

    /* Empty unless the report has several. */
    VECTOR(struct process_finding) processes;
    double parts[PART_COUNT];
    double states[THREAD_STATE_COUNT];
    VECTOR(struct pool_finding) idle_pools;
    VECTOR(struct wait_finding) waits;
    /* Of the first of `processes`, if there are any. */
    path_findings hot_paths;
    VECTOR(struct leaf_finding) leaves;
    tag_totals tags;
    /* Their `count` is 0 unless some are worth telling. */
    struct episodes stalls;

    /* How far a share of one half can be off by chance, 19 times in 20. */
    double margin_points;
    double lost_percent;
    double incomplete_percent;
    /* Of all samples. */
    double approximate_percent;
};

/* Free the findings on failure too. */
int findings_build(const struct report *report, struct findings *findings, struct error *error);
void findings_free(struct findings *findings);

static inline double findings_percent(const struct findings *findings, double amount)
{
    return findings->active_amount > 0 ? 100 * amount / findings->active_amount : 0;
}

/* How many CPUs or threads an amount is on average, or 0 if it is no such time. */
static inline double findings_average(const struct findings *findings, double amount)
{
    bool is_known = findings->by_weight && findings->seconds > 0;
    return is_known && (findings->is_cpu_time || findings->has_states)
               ? amount / (double)NS_PER_SECOND / findings->seconds
               : 0;
}

/* Appends what the recorder said of its newest untested JDK, if it met one. */
void findings_add_jdk_caveat(struct buffer *out, const struct findings *findings);

/* `good`, `rough` or `poor`. */
const char *findings_verdict(const struct findings *findings);
