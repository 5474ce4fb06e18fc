/* `--thread-log`: a growing file that says when each Java thread was wanted. A line is a time of
 * CLOCK_MONOTONIC in nanoseconds, a space, `+` or `-`, and a Thread.getId(). Until the time of the
 * first line all threads are wanted. Every call is safe from any thread. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct thread_log;

int thread_log_open(const char *path, struct thread_log **out, struct error *error);
void thread_log_free(struct thread_log *log);

/* Whether the thread was wanted at that time, which is past. `*until_ns` becomes the time of the
 * next change, or UINT64_MAX. A thread that is not Java's has the id 0. */
bool thread_log_wants(struct thread_log *log, uint64_t java_id, uint64_t time_ns,
                      uint64_t *until_ns);
