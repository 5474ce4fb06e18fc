/* One process's observations on their way, in order, from the draining thread to a worker. One
 * worker at a time serves a process, so a target whose files or memory hang holds up only itself.
 */
#pragma once

#include "collector/session/shared.h"
#include "collector/session/workers.h"

/* Shared by all queues. */
struct queue_context {
    struct session_shared *shared;
    struct workers *workers;
    size_t most_bytes_of_one;
    atomic_size_t queued_bytes;
    atomic_size_t queue_count;
    /* Samples in the queues, and in the hands of workers. */
    atomic_uint_fast64_t pending_samples[SAMPLER_MAX_EVENTS];
};

struct process_queue;

/* These are for the draining thread alone. */

/* With `is_child`, nothing is done until the parent's queue has come to the OBSERVED_FORK whose
 * `fork.child` is this queue. */
struct process_queue *process_queue_new(struct queue_context *context, uint32_t pid, bool is_child);
/* Takes over the observation. If too much is waiting, a sample becomes a counted loss, and new
 * mappings are left for a later look at /proc. */
void process_queue_add(struct process_queue *queue, struct observation *observation);
/* Hands what was added to a worker, or asks for one anyway if the process is due for a look. Every
 * observation up to `horizon_ns` has been added. Returns false if the process had exited by then.
 */
bool process_queue_submit(struct process_queue *queue, uint64_t horizon_ns,
                          uint64_t wall_ticks_done);
/* The queue frees itself once a worker has finished it. */
void process_queue_close(struct process_queue *queue, uint64_t wall_ticks_done);
