/* Follows one process through fork, exec, mmap and exit, so that each of its samples meets the
 * program image that it was taken in. Any call but the first may wait for the target's files or
 * memory. One thread at a time may use a tracker. */
#pragma once

#include "collector/pipeline/shared.h"

struct process_tracker;
struct tick_ledger;

/* `ticks` hears of the samples that are written, and outlives the tracker. */
struct process_tracker *process_tracker_new(struct session_shared *shared, uint32_t pid,
                                            struct tick_ledger *ticks);
void process_tracker_free(struct process_tracker *tracker, uint64_t wall_ticks_done);

/* Takes the process's next observation, of any kind but OBSERVED_FORK. */
void process_tracker_take(struct process_tracker *tracker, struct observation *observation);
/* Gives `child`, which has not been used yet, the parent's mappings. A child that never gets them
 * reads its own from /proc. */
void process_tracker_fork(struct process_tracker *parent, struct process_tracker *child,
                          uint64_t time_ns);
/* The same without the parent's tracker, from what /proc shows of `source_pid` now. Returns false
 * if that is nothing. */
bool process_tracker_fork_from_proc(struct process_tracker *child, uint32_t source_pid,
                                    uint64_t time_ns);
/* Does the part of process_tracker_fork that can hang. */
void process_tracker_find_image(struct process_tracker *tracker, uint64_t time_ns);

/* Ends a batch of observations, which may be empty. Returns when the next batch is due even if
 * nothing is observed: 0 for as soon as possible. */
uint64_t process_tracker_end_batch(struct process_tracker *tracker, uint64_t wall_ticks_done);
/* As image_pipeline_has_met_novelty(). */
bool process_tracker_has_met_novelty(struct process_tracker *tracker);
/* Between batches: frees what can be worked out again. */
void process_tracker_evict(struct process_tracker *tracker);
/* When the process was found to be gone, or 0. */
uint64_t process_tracker_gone_ns(const struct process_tracker *tracker);
