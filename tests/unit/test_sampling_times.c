/* A short job with a round period gets its share of the samples, wherever in the period it lies. */
#include "collector/kernel/event.h"
#include "collector/kernel/wall_clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "tests/unit/unit.h"

enum { PARTS = 500, SAMPLES_PER_PART = 200 };
static const uint64_t INTERVAL_NS = 10 * NS_PER_MS;
static const uint64_t JOB_PERIODS_MS[] = {1, 4, 10, 20, 100, 1000};

static uint64_t cpu_hit_ns(uint64_t hit)
{
    return hit * event_period(&(struct event){.source = EVENT_CPU, .interval = INTERVAL_NS});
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

static void assert_even(uint64_t (*time_of)(uint64_t))
{
    for (size_t i = 0; i < ARRAY_COUNT(JOB_PERIODS_MS); i++) {
        uint64_t period_ns = JOB_PERIODS_MS[i] * NS_PER_MS;
        unsigned hits[PARTS] = {0};
        for (unsigned sample = 0; sample < PARTS * SAMPLES_PER_PART; sample++)
            hits[time_of(sample) % period_ns * PARTS / period_ns]++;
        for (size_t part = 0; part < PARTS; part++)
            assert_in_range(hits[part], SAMPLES_PER_PART * 9 / 10, SAMPLES_PER_PART * 11 / 10);
    }
}

static void cpu_hits_meet_every_part_of_a_period_alike(void **state)
{
    (void)state;
    assert_even(cpu_hit_ns);
}

static void wall_ticks_meet_every_part_of_a_period_alike(void **state)
{
    (void)state;
    assert_even(wall_tick_ns);
}

static void no_wall_tick_crowds_the_next(void **state)
{
    (void)state;
    for (uint64_t tick = 0; tick < 1000; tick++)
        assert_true(wall_tick_ns(tick + 1) - wall_tick_ns(tick) > INTERVAL_NS * 9 / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpu_hits_meet_every_part_of_a_period_alike),
        cmocka_unit_test(wall_ticks_meet_every_part_of_a_period_alike),
        cmocka_unit_test(no_wall_tick_crowds_the_next),
    };
    return cmocka_run_group_tests_name("sampling times", tests, NULL, NULL);
}
