/* Starting threads, and waiting by the monotonic clock. */
#pragma once

#include "symbolizer/base/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The new thread takes no signals. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                 struct error *error);

/* pthread_cond_wait. Returns false once `deadline_ns` has passed. */
bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);
