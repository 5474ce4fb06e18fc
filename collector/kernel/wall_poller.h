/* The wall event without BPF: at each tick, a pass over the targets' threads in /proc. It needs no
 * root, and wakes no thread. */
#pragma once

#include "collector/kernel/observation.h"
#include "collector/kernel/sampling_plan.h"
#include "collector/kernel/wall_clock.h"

struct wall_poller;

/* Tick 0 is now. Without perf events, running threads have no stacks, and the poller itself tells
 * of execs, mappings and exits. */
int wall_poller_start(const struct sampling_plan *plan, uint32_t event, bool has_perf_events,
                      struct wall_poller **out, struct error *error);
void wall_poller_stop(struct wall_poller *poller);
void wall_poller_free(struct wall_poller *poller);

struct wall_clock *wall_poller_clock(struct wall_poller *poller);
/* Adds observations with the kernel's times, and returns the time of the collector's clock up to
 * which that is all. */
uint64_t wall_poller_drain(struct wall_poller *poller, observation_list *out);
/* The next thing that the user should know, or NULL. Release with free(). */
char *wall_poller_take_note(struct wall_poller *poller);

/* The rest may be called from any thread. */

/* A descendant of the command, which may be an orphan by the next tick. */
void wall_poller_add_child(struct wall_poller *poller, pid_t pid);
/* The next tick copies that thread's stack, even if it has not run. */
void wall_poller_copy_thread_again(struct wall_poller *poller, pid_t pid, pid_t tid);
/* From the next tick on, that thread's snapshots have these bytes as their `java_thread`. */
void wall_poller_describe_thread(struct wall_poller *poller, pid_t pid, pid_t tid, uint64_t address,
                                 size_t bytes);
