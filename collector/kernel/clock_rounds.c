#include "collector/kernel/clock_rounds.h"

#include "symbolizer/base/units.h"

#include <stdlib.h>
#include <sys/param.h>

/* Below this, the interrupts alone would take much of a CPU. */
#define SHORTEST_PERIOD_NS (35 * NS_PER_US)

#define LONGEST_IDLE_ROUND_NS (2 * NS_PER_SECOND)

/* More would cost fewer changes, and add noise for a program whose period is near the interval. */
enum { LEAST_HITS = 32 };

uint64_t clock_round_shortest_period_ns(uint64_t interval_ns)
{
    return MAX(interval_ns / 3 * 2, SHORTEST_PERIOD_NS);
}

static uint64_t draw_below(struct clock_rounds *rounds, uint64_t bound)
{
    return (uint64_t)(erand48(rounds->random) * (double)bound);
}

uint64_t clock_rounds_draw(struct clock_rounds *rounds)
{
    /* With its bonus, no hit may earn more than a sample spends. */
    uint64_t longest_ns = rounds->interval_ns - rounds->interval_ns / 2 / LEAST_HITS;
    uint64_t shortest_ns = clock_round_shortest_period_ns(rounds->interval_ns);
    return rounds->shared->timers[!rounds->timer].period_ns =
               shortest_ns + draw_below(rounds, longest_ns - shortest_ns);
}

/* How long the next round must be for LEAST_HITS hits of targets, at the last round's rate. */
static uint64_t stretch_ns(struct clock_rounds *rounds, uint64_t start_ns)
{
    uint64_t hit_count = __atomic_exchange_n(&rounds->shared->hit_count, 0, __ATOMIC_RELAXED);
    if (!rounds->handover_ns || hit_count >= SAMPLER_MOST_COUNTED_HITS)
        return 0;
    uint64_t length_ns = start_ns - rounds->start_ns;
    return MIN(length_ns * LEAST_HITS / MAX(hit_count, LEAST_HITS / 2), LONGEST_IDLE_ROUND_NS);
}

void clock_rounds_hand_over(struct clock_rounds *rounds, uint64_t start_ns, uint64_t started_ns,
                            uint64_t least_ns)
{
    struct sampler_clock *shared = rounds->shared;
    struct sampler_timer *next = &shared->timers[!rounds->timer];
    uint64_t old_period_ns = shared->timers[rounds->timer].period_ns, period_ns = next->period_ns;
    uint64_t stretched_ns = stretch_ns(rounds, start_ns);
    uint64_t hit_count = MAX(LEAST_HITS, MAX(least_ns, stretched_ns) / period_ns + 1);

    /* A hit stands for half a period on either side. The handover is at such a boundary of the new
     * timer, and the new hits make up for how far it is from one of the old timer's. */
    uint64_t handover_ns = start_ns + period_ns / 2;
    if (old_period_ns) {
        while (handover_ns < started_ns + period_ns)
            handover_ns += period_ns;
        int64_t left_ns = (int64_t)((handover_ns - rounds->start_ns) % old_period_ns) -
                          (int64_t)(old_period_ns / 2);
        next->bonus_ns = left_ns / (int64_t)hit_count;
    }
    next->bonus_until_ns = handover_ns + hit_count * period_ns;

    rounds->timer = !rounds->timer;
    rounds->start_ns = start_ns;
    rounds->handover_ns = handover_ns;
    /* The next handover comes at least half an interval after that start. */
    rounds->next_start_ns = next->bonus_until_ns - rounds->interval_ns / 2;
    shared->threshold_ns = (int64_t)draw_below(rounds, rounds->interval_ns);
    __atomic_store_n(&shared->handover, handover_ns << 1 | rounds->timer, __ATOMIC_RELEASE);
}
