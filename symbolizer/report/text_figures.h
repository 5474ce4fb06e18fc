/* How the text formats rank and print numbers. */
#pragma once

#include "symbolizer/report/stack_totals.h"

struct figure {
    char text[48];
};

/* Decimal, without an exponent, and with a fraction only if there is one. */
struct figure figure_of_count(double count);
struct figure figure_of_weight(uint64_t weight);
/* For people: `413.55 s`, `2 MiB`, `17 events`. */
struct figure figure_of_amount(uint64_t amount, enum weight_unit unit);

/* `ns`, `bytes` or `events`. */
const char *figure_unit_name(enum weight_unit unit);

/* Tables rank by weight, unless `--samples` says otherwise or samples lack weights. */
bool figure_ranks_by_weight(const struct report *report, const struct stack_totals *totals);
/* 0 if `total` is empty. */
double figure_percent(struct tally part, struct tally total, bool by_weight);
/* How many samples of equal weight would give shares that are as certain. */
double figure_effective_count(struct tally total, double squares, bool by_weight);

enum figure_units { UNITS_RAW, UNITS_READABLE };
/* Prints `1790000000 ns (35.80%), 179 samples`. */
void figure_print_share(FILE *out, const struct report *report, struct tally part, double percent,
                        enum figure_units units);
/* Prints the title, the event and its totals, and an empty line. */
void figure_print_heading(FILE *out, const struct report *report, const struct stack_totals *totals,
                          enum figure_units units);
