/* Turns the wall clock's news of one image's threads into samples, one for each thread and tick.
 *
 * A waiting thread's stack holds until its next record, so a run of ticks becomes one sample. A
 * tick on a CPU is owed a stack, which the thread's next sample on a CPU pays. */
#pragma once

#include "collector/session/image_log.h"
#include "collector/session/thread_choice.h"

struct wall_runs;

/* `*namer` is the namer of the stacks, wherever its owner has replaced it. */
struct wall_runs *wall_runs_new(struct session_shared *shared, struct image_log *log,
                                struct frame_namer *const *namer, struct thread_choice *choice);
/* Ends every run before tick `ticks_done`. */
void wall_runs_free(struct wall_runs *runs, uint64_t ticks_done);

/* Takes any observation of the wall event. `stack` is empty unless the observation has one. */
void wall_runs_observe(struct wall_runs *runs, const struct observation *observation,
                       const struct sampled_thread *thread, const named_stack *stack);
/* The waiting thread's stack that was just observed is `code replaced`, and has not been counted.
 * If the thread sleeps on, its next copy takes this one's ticks. Returns whether to ask for one. */
bool wall_runs_doubt(struct wall_runs *runs, uint32_t tid);
void wall_runs_end_thread(struct wall_runs *runs, uint32_t tid, uint64_t tick);
/* The same for a thread that turned out to be unwanted: what it is owed is dropped. */
void wall_runs_drop_thread(struct wall_runs *runs, uint32_t tid, uint64_t tick);
/* Logs the runs so far, which go on. */
void wall_runs_flush(struct wall_runs *runs, uint64_t ticks_done);

/* After the owner has replaced the namer. */
void wall_runs_rename(struct wall_runs *runs, const struct frame_namer *earlier);
