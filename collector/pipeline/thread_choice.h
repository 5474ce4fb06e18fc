/* `--filter` and `--thread` for one image. Only the collector knows a thread's whole name, so it
 * has the sampler silence those that do not fit. */
#pragma once

#include "collector/pipeline/sample_writer.h"

struct thread_choice;

struct thread_choice *thread_choice_new(struct session_shared *shared);
void thread_choice_free(struct thread_choice *choice);

/* `observation` is NULL for an event that did not come from the sampler. */
bool thread_choice_takes(struct thread_choice *choice, const struct sampled_thread *thread,
                         const struct observation *observation);
/* The same for a thread of which only the kernel's short name may be known. */
bool thread_choice_may_take(struct thread_choice *choice, const struct sampled_thread *thread);
