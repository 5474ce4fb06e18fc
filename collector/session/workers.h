/* Threads that run jobs. There is one to begin with, and more start while jobs wait: up to one for
 * each CPU if they are busy, and beyond that if they are stuck. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Part of the owner's own structure. It is in the queue at most once. */
struct job {
    void (*run)(struct job *job);
    struct job *next;
};

struct workers;

int workers_start(struct workers **out, struct error *error);
/* They must be idle. */
void workers_free(struct workers *workers);

/* From any thread. The job is begun after the next workers_wake, or when a worker is next free. */
void workers_queue(struct workers *workers, struct job *job);
void workers_wake(struct workers *workers, uint64_t now_ns);
