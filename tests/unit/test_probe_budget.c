/* The budget against a model of a process, at costs that no one machine has. */
#include "collector/kernel/probe_budget.h"
#include "tests/unit/unit.h"

struct model {
    /* Of its own work for each pair of malloc and free, and of the breakpoints on that pair. */
    double work_ns, calls_ns, returns_ns;
    /* It runs in one of so many steps. */
    int steps_per_turn;
    unsigned percent;
};

struct outcome {
    double speed, share_with_calls, share_with_returns;
};

static struct outcome run_for_a_minute(struct model model)
{
    enum { STEPS = 6000 };
    const double step_ns = 10.0 * NS_PER_MS;
    struct probe_budget budget = probe_budget_make(model.percent, 1);
    struct outcome outcome = {0};
    for (int step = 0; step < STEPS; step++) {
        double calls_ns = budget.has_calls * model.calls_ns;
        double returns_ns = budget.has_returns * model.returns_ns;
        double cpu_ns = step % model.steps_per_turn ? 0 : step_ns;
        double pairs = cpu_ns / (model.work_ns + calls_ns + returns_ns);
        assert_true(budget.has_calls || !budget.has_returns);
        outcome.speed += pairs * model.work_ns * model.steps_per_turn / step_ns / STEPS;
        outcome.share_with_calls += (double)budget.has_calls / STEPS;
        outcome.share_with_returns += (double)budget.has_returns / STEPS;
        probe_budget_step(
            &budget, (struct probe_usage){step_ns, cpu_ns, pairs * calls_ns, pairs * returns_ns});
    }
    return outcome;
}

static void no_rate_of_calls_takes_more_than_the_limit(void **state)
{
    (void)state;
    static const unsigned percents[] = {10, PROBE_BUDGET_DEFAULT_PERCENT};
    for (int work_ns = 10; work_ns < 1000000; work_ns += work_ns / 3) {
        for (int turn = 1; turn <= 8; turn *= 2) {
            for (size_t i = 0; i < sizeof(percents) / sizeof(*percents); i++) {
                struct model model = {work_ns, 1500, work_ns % 2 ? 1000 : 9000, turn, percents[i]};
                /* The burst is allowed on top. */
                double least = 1 - percents[i] / 100.0 - 0.012 * turn;
                assert_true(run_for_a_minute(model).speed > least);
            }
        }
    }
}

static void returns_go_first_and_nothing_goes_without_need(void **state)
{
    (void)state;
    struct outcome calm = run_for_a_minute((struct model){200000, 1500, 9000, 1, 60});
    assert_true(calm.share_with_returns > 0.999);
    struct outcome busy = run_for_a_minute((struct model){3000, 1500, 9000, 1, 60});
    assert_true(busy.share_with_calls > 0.999);
    assert_true(busy.share_with_returns > 0.05 && busy.share_with_returns < 0.3);
    struct outcome flood = run_for_a_minute((struct model){20, 1500, 9000, 1, 60});
    assert_true(flood.share_with_calls > 0.04 && flood.speed > 0.8);
    assert_true(run_for_a_minute((struct model){20, 1500, 9000, 1, 100}).share_with_returns >
                0.999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_rate_of_calls_takes_more_than_the_limit),
        cmocka_unit_test(returns_go_first_and_nothing_goes_without_need),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
