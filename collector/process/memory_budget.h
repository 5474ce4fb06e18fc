/* How much memory the collector may use, and what it does when that runs short.
 *
 * Buffers get fixed shares of the budget. The heap is measured instead, as the kernel counts it, so
 * that libraries and malloc's own waste are included:
 *
 *     heap, ELF parsers and agents' rings, without the queues
 *     0 ................. 5/8 ........ 3/4 ........ 7/8 ........ budget
 *                          |            |            |
 *                          |            |            no sample is queued, and agents are let go
 *                          |            the queues have shrunk to their least
 *                          caches are evicted
 *
 * Parsers that hold a quarter of the budget end at each eviction and at 7/8, so they never spend
 * it. The last eighth is for the page cache, for a drain, and for a parser at work. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MEMORY_BUDGET_LEAST_BYTES = 32 << 20 };

/* The budget now: `most_bytes`, or less if our cgroups or the host have less left for us. For 0,
 * `most_bytes` is an eighth of the host's memory. */
size_t memory_budget_find(size_t most_bytes);

enum memory_use {
    /* The rings that bring samples from the kernel. */
    MEMORY_FOR_RINGS,
    MEMORY_FOR_QUEUES,
    /* The tables of a segment. They may reach twice this while the output is slow. */
    MEMORY_FOR_SEGMENT,
    MEMORY_FOR_AGENT_RINGS,
    MEMORY_FOR_PUSH,
    /* The stacks of workers that hang. */
    MEMORY_FOR_WORKERS,
};

/* A `budget_bytes` of 0 sets no limit. */
size_t memory_budget_share(size_t budget_bytes, enum memory_use use);

struct memory_budget;

/* `most_bytes` is as for memory_budget_find. */
struct memory_budget *memory_budget_new(size_t most_bytes);
void memory_budget_free(struct memory_budget *budget);

struct memory_allowance {
    size_t budget_bytes;
    /* What all queues may hold together. */
    size_t queue_bytes;
    /* Caches are to be emptied now. */
    bool evicts;
    /* The parsers are to end now. */
    bool ends_parsers;
    /* Evicting has not been enough. */
    bool is_spent;
};

/* Measures the heap, of which `queued_bytes` are in the queues. The processes that parse ELF files
 * hold `parser_bytes`. Call it about ten times a second, from one thread. */
struct memory_allowance memory_budget_check(struct memory_budget *budget, size_t queued_bytes,
                                            size_t parser_bytes, uint64_t now_ns);

/* The rest are for any thread, and take NULL as a budget without a limit. */

/* The size for an agent's ring: a power of two up to `wanted_bytes`, or 0 if there is no room. */
size_t memory_budget_take_ring(struct memory_budget *budget, size_t wanted_bytes);
void memory_budget_return_ring(struct memory_budget *budget, size_t bytes);
/* Whether the caller is to let go of its agent. One caller is told so after each check that finds
 * the budget still spent. */
bool memory_budget_claims_agent(struct memory_budget *budget);
