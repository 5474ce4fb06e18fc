/* Which methods have a larger share than in the base, by more than sampling explains. */
#pragma once

#include "symbolizer/report/report.h"

struct grown_method {
    /* An id in `report->names`. */
    uint32_t name;
    /* The share is of the samples that ended in it, and not of all that hold it. */
    bool is_self;
    double base_percent;
    double percent;
};

struct growth {
    /* The largest growth first, and of equal ones the innermost. */
    VECTOR(struct grown_method) methods;
    /* The growth, in points, that chance can give a method with half of the samples. */
    double noise_points;
};

/* Finds those that grew by more than `points`. Fails if a side has no whole stack. */
int growth_find(const struct report *report, double points, struct growth *growth,
                struct error *error);
