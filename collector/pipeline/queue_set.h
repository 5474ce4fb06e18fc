/* The queues of all processes: which one gets an observation, and which gives way when they are
 * full. Every call is for the draining thread alone. */
#pragma once

#include "collector/pipeline/process_queue.h"

struct queue_set;

/* `context` must outlive the set. With `is_eager`, processes get a queue before they are sampled,
 * so that the agent or a probe can be put into them. */
struct queue_set *queue_set_new(struct queue_context *context, bool is_eager);
/* It must have no queue left. */
void queue_set_free(struct queue_set *set);

/* Takes over the observations. */
void queue_set_route(struct queue_set *set, const observation_list *observations);
/* Hands what was routed to the workers. All observations up to `horizon_ns` have come by now.
 * Returns the horizon at which that must be done again even if nothing comes. */
uint64_t queue_set_submit(struct queue_set *set, uint64_t horizon_ns, uint64_t wall_ticks_done);
/* The same for the last time. */
void queue_set_close(struct queue_set *set, uint64_t wall_ticks_done);
/* Frees the finished queues and looks after the stuck ones, as queue_set_submit also does. Returns
 * how many closed queues are left. */
size_t queue_set_watch_closed(struct queue_set *set, uint64_t now_ns);
/* Counts all that the closed queues hold as lost. */
void queue_set_abandon(struct queue_set *set, uint64_t now_ns);
