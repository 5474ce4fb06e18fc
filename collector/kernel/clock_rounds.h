/* Keeps the BPF sampler's clocks out of step with every program.
 *
 * A perf timer has a fixed period, and BPF cannot change it. So the collector gives a clock a new
 * period for each round of 32 hits or more, at random from two thirds of the interval to nearly all
 * of it. Each hit earns a credit of the time that it stands for, and becomes a sample when the
 * credit is over a threshold. A sample spends one interval. So samples weigh the same, and add up
 * to the time.
 *
 * A timer that gets a new period is silent for that long. On a crowded CPU the silence would keep
 * falling on whoever the scheduler runs after the collector. So a clock has two timers, and the old
 * one counts until the new one is under way.
 *
 * Where few hits meet a target, rounds get longer, so that an idle host rarely wakes the collector.
 * A round's length depends only on the one before: ending it by its own hits would favour the
 * periods that miss a program.
 *
 *     timer 0   |   |   |   |   |   |   (parked)
 *     timer 1   (parked)     :     |     |     |     |
 *     samples   x   x       x   x        x     x
 *                          start      ^ handover */
#pragma once

#include "bpf/sampler.h"

#include <stdint.h>

struct clock_rounds {
    uint64_t interval_ns;
    /* The state of erand48(). */
    unsigned short random[3];
    /* All zeros before the first round. */
    struct sampler_clock *shared;
    /* Of the latest round to have been handed over to. */
    unsigned timer;
    uint64_t start_ns, handover_ns, next_start_ns;
};

/* Chooses the period with which the other timer is to be started. */
uint64_t clock_rounds_draw(struct clock_rounds *rounds);
/* That timer has been started on all CPUs between the two times. Its round will last at least
 * `least_ns`. */
void clock_rounds_hand_over(struct clock_rounds *rounds, uint64_t start_ns, uint64_t started_ns,
                            uint64_t least_ns);

/* No round has a shorter period. */
uint64_t clock_round_shortest_period_ns(uint64_t interval_ns);
