/* Threads that run jobs. There is one to begin with, and more start while jobs wait: up to one for
 * each CPU if they are busy, and beyond that if they are stuck. A worker that hangs in a job is
 * replaced, and one that has been spare for some seconds ends. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Part of the owner's own structure. It is in the queue at most once. */
struct job {
    void (*run)(struct job *job);
    struct job *next;
};

struct workers;

/* `most_bytes` is for the stacks of those that hang. */
int workers_start(size_t most_bytes, struct workers **out, struct error *error);
/* They must be idle. */
void workers_free(struct workers *workers);

/* From any thread. The job is begun after the next workers_wake, or when a worker is next free. */
void workers_queue(struct workers *workers, struct job *job);
/* Whether any job waits or runs. */
bool workers_are_busy(struct workers *workers);
/* From one thread. */
void workers_wake(struct workers *workers, uint64_t now_ns);
