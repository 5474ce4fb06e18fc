/* Decides which of a process's allocator breakpoints it can afford. docs/internals/native-memory.md
 * has the reasons. */
#pragma once

#include "symbolizer/base/units.h"

#include <stdbool.h>

enum { PROBE_BUDGET_DEFAULT_PERCENT = 60 };
/* Breakpoints that come back on stay so for at least this long. */
#define PROBE_BUDGET_LEAST_ON_NS (50 * NS_PER_MS)

struct probe_budget {
    /* What the caller is to have on. There are no returns without calls. */
    bool has_calls, has_returns;

    /* Private. */
    unsigned percent;
    /* A moving average. */
    double cpu_share;
    double call_credit_ns, return_credit_ns;
    /* What `return_credit_ns` must reach before returns come back. */
    double return_goal_ns;
    /* Until `has_calls` may change. */
    double hold_ns;
    unsigned short random[3];
};

/* What has happened since the last step. */
struct probe_usage {
    double elapsed_ns;
    /* Of the whole process, with the time in breakpoints. */
    double cpu_ns;
    double calls_ns, returns_ns;
};

/* Breakpoints may take `percent` of the process's time. With 100 they always stay on. */
struct probe_budget probe_budget_make(unsigned percent, uint64_t seed);
void probe_budget_step(struct probe_budget *budget, struct probe_usage usage);
