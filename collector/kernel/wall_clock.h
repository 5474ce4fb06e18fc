/* The thread that runs the BPF task iterator at each tick of the wall event. */
#pragma once

#include "symbolizer/base/error.h"

#include <linux/types.h>
#include <stdint.h>

struct wall_clock;

/* Tick 0 is now. `*tick` is set to the tick's number before each pass. A tick that comes during a
 * pass is skipped, and each thread's last state stands for it. */
int wall_clock_start(int iterator_link_fd, __u64 *tick, uint64_t interval_ns,
                     struct wall_clock **out, struct error *error);
void wall_clock_stop(struct wall_clock *clock);
void wall_clock_free(struct wall_clock *clock);

/* The monotonic time of tick 0. */
uint64_t wall_clock_start_ns(const struct wall_clock *clock);
/* How many ticks had had their whole pass at `time_ns`, or at worst a few less. */
uint64_t wall_clock_ticks_done(struct wall_clock *clock, uint64_t time_ns);
