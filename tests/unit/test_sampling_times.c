/* A program gets its true shares, whatever its period, and the totals stay right. */
#include "collector/kernel/clock_rounds.h"
#include "collector/kernel/wall_clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { SAMPLES = 10000, PERIODS_PER_INTERVAL = 240 };
static const uint64_t INTERVAL_NS = 10 * NS_PER_MS;

/* Fills `times_ns` as a busy CPU would, if each round starts up to `most_late_ns` late. Returns how
 * many samples fell within half an interval after a start, and in `*watched_ns` that time. */
static size_t sample_cpu(uint64_t *times_ns, uint64_t most_late_ns, uint64_t *watched_ns)
{
    struct sampler_clock shared = {0};
    struct clock_rounds rounds = {INTERVAL_NS, {1, 2, 3}, &shared, 0, 0, 0, 0};
    uint64_t hits_ns[2] = {UINT64_MAX, UINT64_MAX};
    __s64 credit_ns = 0;
    size_t count = 0, soon_after_start = 0;
    *watched_ns = 0;
    for (uint64_t start_ns = 0; count < SAMPLES; *watched_ns += INTERVAL_NS / 2) {
        hits_ns[!rounds.timer] = start_ns + clock_rounds_draw(&rounds);
        clock_rounds_hand_over(&rounds, start_ns, start_ns, 0);
        start_ns = rounds.next_start_ns + (uint64_t)(erand48(rounds.random) * (double)most_late_ns);
        for (int timer; hits_ns[timer = hits_ns[1] < hits_ns[0]] <= start_ns && count < SAMPLES;
             hits_ns[timer] += shared.timers[timer].period_ns) {
            if (!sampler_clock_take_hit(&shared, timer, &credit_ns, hits_ns[timer], INTERVAL_NS))
                continue;
            times_ns[count++] = hits_ns[timer];
            soon_after_start += hits_ns[timer] - rounds.start_ns < INTERVAL_NS / 2;
        }
    }
    return soon_after_start;
}

/* The only target runs for the first fiftieth of each `period_ns`. Returns its samples until
 * `end_ns`, and counts the rounds. */
static size_t sample_rare_bursts(uint64_t period_ns, uint64_t end_ns, size_t *round_count)
{
    struct sampler_clock shared = {0};
    struct clock_rounds rounds = {INTERVAL_NS, {4, 5, 6}, &shared, 0, 0, 0, 0};
    uint64_t hits_ns[2] = {UINT64_MAX, UINT64_MAX};
    __s64 credit_ns = 0;
    size_t count = 0;
    *round_count = 0;
    for (uint64_t start_ns = 0; start_ns < end_ns; ++*round_count) {
        hits_ns[!rounds.timer] = start_ns + clock_rounds_draw(&rounds);
        clock_rounds_hand_over(&rounds, start_ns, start_ns, 0);
        start_ns = rounds.next_start_ns;
        for (int timer; hits_ns[timer = hits_ns[1] < hits_ns[0]] <= start_ns;
             hits_ns[timer] += shared.timers[timer].period_ns) {
            if (hits_ns[timer] < end_ns && hits_ns[timer] % period_ns < period_ns / 50)
                count += (size_t)sampler_clock_take_hit(&shared, timer, &credit_ns, hits_ns[timer],
                                                        INTERVAL_NS);
        }
    }
    return count;
}

static uint64_t wall_tick_ns(uint64_t tick)
{
    uint64_t early_ns = tick * INTERVAL_NS;
    uint64_t late_ns = early_ns + INTERVAL_NS - 1;
    assert_int_equal(wall_clock_ticks_due(late_ns, INTERVAL_NS), tick + 1);
    while (early_ns < late_ns) {
        uint64_t middle_ns = (early_ns + late_ns) / 2;
        if (wall_clock_ticks_due(middle_ns, INTERVAL_NS) > tick)
            late_ns = middle_ns;
        else
            early_ns = middle_ns + 1;
    }
    return late_ns;
}

/* Independent samples would have a standard deviation of 43. */
static void assert_split_at_every_period(const uint64_t *times_ns)
{
    for (uint64_t step = PERIODS_PER_INTERVAL / 4; step <= UINT64_C(4) * PERIODS_PER_INTERVAL;
         step++) {
        uint64_t period_ns = INTERVAL_NS * step / PERIODS_PER_INTERVAL;
        unsigned in_first_quarter = 0;
        for (size_t i = 0; i < SAMPLES; i++)
            in_first_quarter += times_ns[i] % period_ns < period_ns / 4;
        assert_in_range(in_first_quarter, SAMPLES / 4 - 5 * 43, SAMPLES / 4 + 5 * 43);
    }
}

static void cpu_samples_give_the_split_at_every_period(void **state)
{
    (void)state;
    uint64_t times_ns[SAMPLES], watched_ns;
    sample_cpu(times_ns, 0, &watched_ns);
    assert_split_at_every_period(times_ns);
}

static void cpu_samples_keep_up_with_the_time_however_late_the_rounds(void **state)
{
    (void)state;
    const uint64_t lateness_ns[] = {0, INTERVAL_NS, NS_PER_SECOND};
    for (size_t i = 0; i < ARRAY_COUNT(lateness_ns); i++) {
        uint64_t times_ns[SAMPLES], watched_ns;
        sample_cpu(times_ns, lateness_ns[i], &watched_ns);
        for (size_t sample = 0; sample < SAMPLES; sample++)
            assert_in_range(times_ns[sample] / INTERVAL_NS + 1, sample, sample + 3);
    }
}

static void what_runs_just_after_the_collector_is_sampled_too(void **state)
{
    (void)state;
    uint64_t times_ns[SAMPLES], watched_ns;
    size_t count = sample_cpu(times_ns, INTERVAL_NS, &watched_ns);
    uint64_t due = watched_ns / INTERVAL_NS;
    assert_in_range(count, due * 8 / 10, due * 12 / 10);
}

static void rare_bursts_get_long_rounds_and_their_due_samples(void **state)
{
    (void)state;
    const uint64_t end_ns = INTERVAL_NS * 50 * SAMPLES;
    for (uint64_t period_ns = INTERVAL_NS / 4; period_ns <= 2 * INTERVAL_NS;
         period_ns += INTERVAL_NS / 8) {
        size_t round_count, count = sample_rare_bursts(period_ns, end_ns, &round_count);
        /* Independent samples would have a standard deviation of 99. */
        assert_in_range(count, SAMPLES - 5 * 99, SAMPLES + 5 * 99);
        assert_in_range(round_count, end_ns / (3 * NS_PER_SECOND), end_ns / NS_PER_SECOND);
    }
}

static void wall_ticks_give_the_split_at_every_period(void **state)
{
    (void)state;
    uint64_t times_ns[SAMPLES];
    for (size_t tick = 0; tick < SAMPLES; tick++)
        times_ns[tick] = wall_tick_ns(tick);
    assert_split_at_every_period(times_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpu_samples_give_the_split_at_every_period),
        cmocka_unit_test(cpu_samples_keep_up_with_the_time_however_late_the_rounds),
        cmocka_unit_test(what_runs_just_after_the_collector_is_sampled_too),
        cmocka_unit_test(rare_bursts_get_long_rounds_and_their_due_samples),
        cmocka_unit_test(wall_ticks_give_the_split_at_every_period),
    };
    return cmocka_run_group_tests_name("sampling times", tests, NULL, NULL);
}
