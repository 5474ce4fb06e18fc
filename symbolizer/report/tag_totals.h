/* A report's samples summed by each key and value of its tags. Texts are ids in the profile. */
#pragma once

#include "symbolizer/report/report.h"

struct tag_value_total {
    uint32_t text;
    double amount;
};

struct tag_key_total {
    uint32_t text;
    double amount;
    /* The largest first. */
    VECTOR(struct tag_value_total) values;
};

/* The key of --by-tag first, and then those with the fewest values, which say most at a glance. */
typedef VECTOR(struct tag_key_total) tag_totals;

/* `event` is as selection_visit takes it. Amounts are weights, or else counts. Free the totals on
 * failure too. */
int tag_totals_build(const struct report *report, uint32_t event, bool by_weight,
                     tag_totals *totals, struct error *error);
void tag_totals_free(tag_totals *totals);

/* Whether --tag or --by-tag names a key that no sample has. If so, says which there are. */
bool tag_totals_explain_absent(const struct profile *profile, const struct report_options *options,
                               const char *subject, struct error *error);
