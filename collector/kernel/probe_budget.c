#include "collector/kernel/probe_budget.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What each of the two kinds may save up, for a burst such as a program's start. */
#define MOST_CREDIT_NS (300.0 * NS_PER_MS)
#define FRESH_CREDIT_NS (25.0 * NS_PER_MS)
#define CPU_MEMORY_NS (200.0 * NS_PER_MS)
/* These two are means. The lengths are random, so as to keep step with no program. */
#define RETURN_GOAL_NS (50.0 * NS_PER_MS)
#define FLOOD_PAUSE_NS (1.0 * NS_PER_SECOND)

/* Of the budget. Leaks can be told while returns are off, and not while calls are. */
static const double call_part = 5.0 / 6;
/* A process that mostly sleeps is allowed as much as if it used this share of a CPU. */
static const double least_cpu_share = 0.1;

struct probe_budget probe_budget_make(unsigned percent, uint64_t seed)
{
    struct probe_budget budget = {.has_calls = true,
                                  .has_returns = true,
                                  .percent = percent,
                                  .call_credit_ns = MOST_CREDIT_NS,
                                  .return_credit_ns = MOST_CREDIT_NS};
    memcpy(budget.random, &seed, sizeof(budget.random));
    return budget;
}

static double draw_around(struct probe_budget *budget, double mean)
{
    return mean * (0.5 + erand48(budget->random));
}

static void switch_calls(struct probe_budget *budget)
{
    if (budget->hold_ns > 0 || budget->has_calls == (budget->call_credit_ns >= 0))
        return;
    budget->has_calls = !budget->has_calls;
    budget->hold_ns =
        budget->has_calls ? PROBE_BUDGET_LEAST_ON_NS : draw_around(budget, FLOOD_PAUSE_NS);
    /* The flood may go on, and then a short look at it is enough. */
    budget->call_credit_ns = fmin(budget->call_credit_ns, FRESH_CREDIT_NS);
    budget->return_credit_ns = fmin(budget->return_credit_ns, FRESH_CREDIT_NS);
    budget->return_goal_ns = 0;
}

void probe_budget_step(struct probe_budget *budget, struct probe_usage usage)
{
    if (budget->percent >= 100)
        return;
    /* CPU time comes in lumps where CPUs are short. It counts for one CPU at most, as all the calls
     * may be one thread's. */
    budget->cpu_share +=
        (fmin(usage.cpu_ns, usage.elapsed_ns) - budget->cpu_share * usage.elapsed_ns) /
        fmax(usage.elapsed_ns, CPU_MEMORY_NS);
    double earned_ns =
        budget->percent / 100.0 * fmax(budget->cpu_share, least_cpu_share) * usage.elapsed_ns;
    budget->call_credit_ns =
        fmin(budget->call_credit_ns + call_part * earned_ns - usage.calls_ns, MOST_CREDIT_NS);
    budget->return_credit_ns = fmin(
        budget->return_credit_ns + (1 - call_part) * earned_ns - usage.returns_ns, MOST_CREDIT_NS);
    budget->hold_ns -= usage.elapsed_ns;
    switch_calls(budget);

    bool had_returns = budget->has_returns;
    budget->has_returns =
        budget->has_calls && budget->return_credit_ns >= (had_returns ? 0 : budget->return_goal_ns);
    if (had_returns && !budget->has_returns)
        budget->return_goal_ns = draw_around(budget, RETURN_GOAL_NS);
}
