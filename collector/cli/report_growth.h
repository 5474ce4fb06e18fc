/* `--fail-above`: the verdict on a comparison, for CI. */
#pragma once

#include "symbolizer/report/report.h"

enum { EXIT_GROWTH = 3 };

/* Says what has grown by more than `points`, and returns an exit status. */
int report_growth_judge(const struct report *report, double points);
