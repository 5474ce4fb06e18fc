/* What is kept of a process's observations while its queue has no room: counts in place of samples,
 * and the latest state in place of each change. Its size does not grow with time. */
#pragma once

#include "collector/kernel/observation.h"
#include "symbolizer/base/hash_map.h"

/* Linked by `next`. All zeros is empty. */
struct observation_chain {
    struct observation *first;
    struct observation *last;
};

/* Moves all of `more` to the end of `chain`. */
void observation_chain_join(struct observation_chain *chain, struct observation_chain *more);
void observation_chain_add(struct observation_chain *chain, struct observation *observation);
/* NULL if it is empty. */
struct observation *observation_chain_take(struct observation_chain *chain);

struct queue_overflow {
    bool is_in_use;
    /* An OBSERVED_LOSS for each event, or NULL. */
    struct observation *losses[SAMPLER_MAX_EVENTS];

    /* Private. */
    struct observation *gap;
    struct observation *rename;
    /* From tid to the wall clock's latest observation after the first, or NULL. */
    struct hash_map threads;
};

#define QUEUE_OVERFLOW_EMPTY \
    ((struct queue_overflow){.threads = HASH_MAP_OF(uint32_t, struct observation *)})

/* Takes over the observation. Returns what must be queued all the same. `cause` is a
 * constant. End the overflow before an OBSERVED_EXEC. */
struct observation_chain queue_overflow_add(struct queue_overflow *overflow,
                                            struct observation *observation, const char *cause);
/* Empties it into the observations that are to be queued. */
struct observation_chain queue_overflow_end(struct queue_overflow *overflow);

/* The stack of a waiting thread is taken once, and stands for all of its wait. */
enum shedding { SHED_SAMPLES, SHED_WAITING_STACKS_TOO };

/* Turns the samples in `chain` into one loss for each event and program. Returns by how many bytes
 * the chain has shrunk, which may be negative. */
ptrdiff_t queue_overflow_shed(struct observation_chain *chain, enum shedding what,
                              const char *cause);
