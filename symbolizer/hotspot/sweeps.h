/* When a JVM may have freed compiled code that was running shortly before.
 *
 * The JVM neither counts nor dates that, and puts new code in the same place, often of the very
 * same shape. But it frees running code only after two or more passes over the stacks. A collection
 * of the old generation is such a pass. Up to JDK 19 a sweeper makes most of them, and counts them
 * in a variable that a stripped libjvm does not name. Then what sets them off stands in: compiled
 * bytes, and up to JDK 11 safepoints too. All are reduced to ticks, of which fewer than three free
 * nothing. docs/walker.md lists the exceptions. */
#pragma once

#include "symbolizer/hotspot/jvm.h"

enum { SWEEP_TICKS = 3 };

enum sweep_cause {
    SWEEP_COMPILED_BYTES,
    SWEEP_SAFEPOINTS,
    SWEEP_FULL_COLLECTIONS,
    SWEEP_CONCURRENT_PAUSES,
    SWEEP_CAUSE_COUNT,
};

struct sweeps {
    /* The size of the code cache. */
    uint64_t cache_bytes;
    /* 0 before the first look. */
    uint64_t looked_ns;

    /* Private. The addresses of the JVM's counters, or 0. */
    uint64_t counters[SWEEP_CAUSE_COUNT];
    uint64_t passes_address;
    uint64_t tick_count;
    /* Before the first look, by the JVM's average pace. */
    uint64_t first_spared_ns;
    /* When the last ticks were noticed, the newest first. */
    uint64_t ticks_ns[SWEEP_TICKS];
};

/* Looks for the sweeper's own count. The JVM's version must be known. */
void sweeps_find_passes(struct sweeps *sweeps, const struct jvm *jvm,
                        const struct hotspot_target *target);
/* Offers one of the JVM's counters. */
void sweeps_note_counter(struct sweeps *sweeps, const char *name, uint64_t address);
/* Reads the counters. `uptime_ns` is how long the JVM has run. */
void sweeps_look(struct sweeps *sweeps, struct jvm *jvm, uint64_t now_ns, uint64_t uptime_ns);

/* There may have been two passes since any time before the returned one. */
uint64_t sweeps_passed_twice_ns(const struct sweeps *sweeps);
/* Code that ran at the returned time or later had no successor at the last look. `compiled_ns` is
 * when a compilation was last noticed. */
uint64_t sweeps_spared_from_ns(const struct sweeps *sweeps, uint64_t compiled_ns);
