/* How long the draining thread sleeps, by what it has found. */
#include "collector/pipeline/pace.h"
#include "tests/unit/unit.h"

#define NOW_NS (100 * NS_PER_SECOND)

/* A few samples, long after the last novelty. */
static const struct pace_findings CALM = {.now_ns = NOW_NS,
                                          .previous_ns = NOW_NS - 250 * NS_PER_MS,
                                          .due_ns = UINT64_MAX,
                                          .observation_count = 10};

static void assert_pace(struct pace_findings findings, uint64_t pause_ms, enum sampler_alarm alarm)
{
    struct pace pace = pace_choose(&findings);
    assert_int_equal(pace.until_ns - NOW_NS, pause_ms * NS_PER_MS);
    assert_int_equal(pace.alarm, alarm);
}

static void the_longest_sleep_ends_at_the_first_record(void **state)
{
    (void)state;
    struct pace_findings findings = CALM;
    assert_pace(findings, 250, SAMPLER_ALARM_ON_NEWS);
    findings.observation_count = 0;
    assert_pace(findings, 1000, SAMPLER_ALARM_ON_ANY);
    findings.is_urgent = true;
    assert_pace(findings, 20, SAMPLER_ALARM_OFF);
}

static void pauses_grow_after_a_novelty(void **state)
{
    (void)state;
    struct pace_findings findings = CALM;
    /* A worker may have read the clock after the draining thread. */
    findings.novelty_ns = NOW_NS + 1;
    assert_pace(findings, 20, SAMPLER_ALARM_OFF);
    findings.novelty_ns = NOW_NS - 200 * NS_PER_MS;
    assert_pace(findings, 100, SAMPLER_ALARM_ON_NEWS);
}

static void a_busy_host_is_drained_often(void **state)
{
    (void)state;
    struct pace_findings findings = CALM;
    findings.observation_count = 6400;
    assert_pace(findings, 20, SAMPLER_ALARM_OFF);
}

static void a_step_comes_before_a_write_and_when_a_process_is_due(void **state)
{
    (void)state;
    struct pace_findings findings = CALM;
    findings.write_ns = NOW_NS + 200 * NS_PER_MS;
    assert_pace(findings, 160, SAMPLER_ALARM_ON_NEWS);
    findings.due_ns = NOW_NS + 70 * NS_PER_MS;
    assert_pace(findings, 70, SAMPLER_ALARM_ON_NEWS);
    findings.due_ns = 0;
    assert_pace(findings, 20, SAMPLER_ALARM_OFF);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_sleep_ends_at_the_first_record),
        cmocka_unit_test(pauses_grow_after_a_novelty),
        cmocka_unit_test(a_busy_host_is_drained_often),
        cmocka_unit_test(a_step_comes_before_a_write_and_when_a_process_is_due),
    };
    return cmocka_run_group_tests_name("pace", tests, NULL, NULL);
}
