/* The thread that passes over the targets' threads at each tick of the wall event. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct wall_clock;

/* From wall_iterator.h or wall_poller.h. All but `release` run on the clock's thread. */
struct wall_passes {
    /* These two return the pause until `follow_up` is wanted, or 0 if it is not. */
    uint64_t (*pass)(void *context, struct wall_clock *clock, uint64_t tick);
    uint64_t (*follow_up)(void *context);
    /* After the last pass. May be NULL. */
    void (*finish)(void *context);
    void (*release)(void *context);
    void *context;
};

/* Tick 0 is now. A tick is skipped if two more are due before its pass can start, and each thread's
 * last state stands for it. */
int wall_clock_start(const struct wall_passes *passes, uint64_t interval_ns,
                     struct wall_clock **out, struct error *error);
/* For a pass. Returns false once the clock is stopping. */
bool wall_clock_sleep_until(struct wall_clock *clock, uint64_t time_ns);
/* Waits a few seconds at most. */
void wall_clock_stop(struct wall_clock *clock);
/* False if a pass hangs: then it is not released, and what it uses must stay for good. */
bool wall_clock_free(struct wall_clock *clock);
/* Once stopped: what the user should know of missing ticks, or NULL. Release with free(). */
char *wall_clock_complaint(struct wall_clock *clock);

/* The monotonic time of tick 0. */
uint64_t wall_clock_start_ns(const struct wall_clock *clock);
/* How many ticks are due that long after tick 0. Each is due at some point of its own interval. */
uint64_t wall_clock_ticks_due(uint64_t elapsed_ns, uint64_t interval_ns);
/* How many ticks had had their whole pass at `time_ns`, or at worst a few less. */
uint64_t wall_clock_ticks_done(struct wall_clock *clock, uint64_t time_ns);
