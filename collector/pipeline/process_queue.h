/* One process's observations on their way, in order, from the draining thread to a worker. One
 * worker at a time serves a process. Every call is for the draining thread alone. */
#pragma once

#include "collector/pipeline/queue_overflow.h"
#include "collector/pipeline/shared.h"
#include "collector/pipeline/workers.h"

/* Shared by all queues. */
struct queue_context {
    struct session_shared *shared;
    struct workers *workers;
    size_t most_bytes_of_one;
    size_t most_bytes_of_all;
    atomic_size_t queued_bytes;
    /* Why samples that find no room are lost, and whether any were. */
    const char *loss_cause;
    bool has_overflowed;
    /* When this changes, each process empties its caches. */
    atomic_uint eviction_count;
    /* As in `struct pace_findings`. */
    atomic_uint_fast64_t novelty_ns;
    /* An eventfd, by which a worker that has met a novelty ends the draining thread's long sleep.
     */
    int wake_fd;
    atomic_bool is_dozing;
};

struct process_queue;

/* With `is_child`, nothing is done until the parent's queue has come to the OBSERVED_FORK whose
 * `fork.child` is this queue, or is stuck before it. */
struct process_queue *process_queue_new(struct queue_context *context, uint32_t pid, bool is_child);
/* Only once it is finished. */
void process_queue_free(struct process_queue *queue);

/* Whether the queues together are so full that no further process can be followed. */
bool process_queues_are_overrun(const struct queue_context *context);
size_t process_queue_bytes(const struct process_queue *queue);
bool process_queue_has_room(const struct process_queue *queue);
/* Takes over the observation. Without room, a sample becomes a counted loss, and new mappings are
 * left for a later look at /proc. */
void process_queue_add(struct process_queue *queue, struct observation *observation);
/* Hands what was added to a worker, or asks for one anyway if the process is due for a look. Every
 * observation up to `horizon_ns` has been added. Returns false if the process had exited by then.
 */
bool process_queue_submit(struct process_queue *queue, uint64_t horizon_ns,
                          uint64_t wall_ticks_done);
/* Whether it holds nothing, and no worker has it or will get it. */
bool process_queue_is_idle(struct process_queue *queue);
/* When it must be submitted even if nothing is added. */
uint64_t process_queue_due_ns(const struct process_queue *queue);
/* Hands over the rest. A worker then finishes it. */
void process_queue_close(struct process_queue *queue, uint64_t wall_ticks_done);
bool process_queue_is_finished(const struct process_queue *queue);

/* Whether its worker has been at one step for so long that other queues come first. */
bool process_queue_is_slow(const struct process_queue *queue, uint64_t now_ns);
/* Turns the samples that wait into a counted loss, to make room for others. */
void process_queue_shed(struct process_queue *queue, enum shedding what);
/* Whether it has taken a sample since it was last shed. */
bool process_queue_may_hold_samples(const struct process_queue *queue);
/* If its worker is stuck: lets the process's children go on without it, and puts its losses into
 * the recording. Call it often. */
void process_queue_watch(struct process_queue *queue, uint64_t now_ns);
/* Of a closed queue: counts all its samples as lost. A worker that wakes later only tidies up. */
void process_queue_abandon(struct process_queue *queue, uint64_t now_ns);
