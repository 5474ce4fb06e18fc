/* How many of the wall clock's ticks are due for a process's threads, and how many its worker has
 * written. The clock tells only of changes, so the ticks of a process whose worker hangs are in no
 * queue: they are the difference of the two. */
#pragma once

#include "collector/kernel/observation.h"
#include "collector/pipeline/shared.h"
#include "symbolizer/base/hash_map.h"

struct tick_ledger {
    /* The index of the clock's event, or SAMPLER_MAX_EVENTS without one. */
    uint32_t event;

    /* Private. */
    uint64_t interval_ns;
    bool chooses_threads;
    atomic_uint_fast64_t settled_ticks;
    /* The living threads, as a set of tids. */
    struct hash_map threads;
    /* The ticks at which threads ended, less those at which all began. */
    int64_t balance_ticks;
};

/* For the draining thread. */
void tick_ledger_begin(struct tick_ledger *ledger, const struct sampling_plan *plan);
void tick_ledger_free(struct tick_ledger *ledger);
void tick_ledger_observe(struct tick_ledger *ledger, const struct observation *observation);
/* Of all threads together, once the clock has done `ticks_done`. */
uint64_t tick_ledger_due(const struct tick_ledger *ledger, uint64_t ticks_done);
/* What is missing of `due_ticks`, as one sample at `time_ns`. Its count may be 0. */
struct profile_sample tick_ledger_loss(const struct tick_ledger *ledger, uint64_t due_ticks,
                                       uint64_t time_ns);

/* For the worker. The first takes a sample of any event, and accepts a NULL ledger. */
void tick_ledger_note_written(struct tick_ledger *ledger, const struct profile_sample *sample);
void tick_ledger_end_batch(struct tick_ledger *ledger, uint64_t due_ticks);
