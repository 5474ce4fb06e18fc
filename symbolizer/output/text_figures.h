/* How the text formats rank and print numbers. */
#pragma once

#include "symbolizer/output/stack_totals.h"

struct figure {
    char text[48];
};

/* Decimal, without an exponent, and with a fraction only if there is one. */
struct figure figure_of_count(double count);
struct figure figure_of_weight(uint64_t weight);

/* `ns`, `bytes` or `events`. */
const char *figure_unit_name(enum weight_unit unit);

/* Tables rank by weight, unless `--samples` says otherwise or samples lack weights. */
bool figure_ranks_by_weight(const struct report *report, const struct stack_totals *totals);
/* 0 if `total` is empty. */
double figure_percent(struct tally part, struct tally total, bool by_weight);

/* Prints `1790000000 ns (35.80%), 179 samples`. */
void figure_print_share(FILE *out, const struct report *report, struct tally part, double percent);
/* Prints the title, the event and its totals, and an empty line. */
void figure_print_heading(FILE *out, const struct report *report,
                          const struct stack_totals *totals);
