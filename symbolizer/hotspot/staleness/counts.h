/* The numbers in which a JVM shows that it may have freed or replaced code and methods. Each only
 * grows. They come from libjvm's variables and from the JVM's PerfData counters. */
#pragma once

#include "symbolizer/hotspot/layout/jvm.h"

enum count {
    /* A sampler copies the first SNAPSHOT_JVM_COUNTS of these. */
    /* The last compile id. A compilation gets its id when it is queued, not when it is installed.
     */
    COUNT_COMPILE_ID,
    /* The stack scans of the NMethodSweeper, which JDK 20 removed. */
    COUNT_SWEEPS,
    /* Unloaded classes. Without PerfData, garbage collections stand in. */
    COUNT_UNLOADED,
    /* Loaded classes. A redefinition loads one too. */
    COUNT_LOADED,
    /* libjvm's variable changes as a safepoint ends. PerfData counts one as it begins, which can be
     * before a sample that it follows, and so is read along with the time spent in them. */
    COUNT_SAFEPOINTS,
    COUNT_SAFEPOINT_TIME,
    /* Grows shortly after a compilation is installed. Adapters and native wrappers are left out. */
    COUNT_COMPILED_BYTES,
    COUNT_OLD_COLLECTIONS,
    /* The pauses of concurrent collections, two or more in each. */
    COUNT_CONCURRENT_PAUSES,
    /* Not 0 once a class has been redefined or, with a stripped libjvm, an agent could do so. */
    COUNT_REDEFINED,
    COUNT_KINDS,
};

#define COUNT_BIT(name) (1U << COUNT_##name)

/* The low 32 bits of each, at one time. */
struct counts {
    /* A bit for each. An unknown value is 0. */
    uint32_t known;
    uint32_t values[COUNT_KINDS];
};

/* UINT32_MAX if that is unknown. */
static inline uint32_t counts_growth(const struct counts *from, const struct counts *to,
                                     enum count count)
{
    return to->known >> count & 1 ? to->values[count] - from->values[count] : UINT32_MAX;
}

enum { COUNTERS_COLLECTOR_LIMIT = 3 };

/* PerfData counters that date a JVM's past. */
enum counter {
    COUNTER_START_MS = COUNT_KINDS,
    COUNTER_CLOCK,
    COUNTER_YOUNG_NAME,
    COUNTER_PAUSES,
    COUNTER_PAUSE_TIME,
    COUNTER_SYNC_TIME,
    /* One of each for every collector, the young one first. */
    COUNTER_LAST_ENTRY,
    COUNTER_LAST_EXIT = COUNTER_LAST_ENTRY + COUNTERS_COLLECTOR_LIMIT,
    COUNTER_KINDS = COUNTER_LAST_EXIT + COUNTERS_COLLECTOR_LIMIT,
};

/* Where one JVM keeps them. */
struct counters {
    struct jvm *jvm;
    /* By `enum count` and `enum counter`; 0 if the JVM has no such number. */
    uint64_t addresses[COUNTER_KINDS];
    bool has_perf_data;

    /* Private. */
    bool redefined_is_bool;
    /* How far the list of PerfData counters has been searched. */
    uint64_t searched_count;
    uint64_t searched_bytes;
};

void counters_init(struct counters *counters, struct jvm *jvm, const struct hotspot_target *target);
/* Goes on where it left off, since a starting JVM still adds counters. */
void counters_search(struct counters *counters);
/* The counts whose bits are in `wanted`, as they are now. None is known once the JVM has exited. */
struct counts counters_read(struct counters *counters, uint32_t wanted);

/* UINT64_MAX if unknown. */
uint64_t counters_uptime_ns(const struct counters *counters);
/* Whether the heap unloads classes only in pauses that it counts and dates. */
bool counters_show_unloading_pauses(const struct counters *counters);
/* No class that was counted before this call was unloaded in so many nanoseconds before its return.
 * 0 if that cannot be told. */
uint64_t counters_since_unloading_ns(const struct counters *counters);
