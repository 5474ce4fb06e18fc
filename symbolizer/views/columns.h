/* The figures that begin each row of a text table. */
#pragma once

#include "symbolizer/report/text_figures.h"

struct columns {
    const struct report *report;
    enum figure_units units;
    /* The terminal is, so some columns are left out. */
    bool is_narrow;
    /* 0 for no such column. */
    int weight_width;
    int count_width;
    bool has_states;
};

struct row_figures {
    struct tally tally;
    double percent;
    double base_percent;
    struct state_counts states;
};

/* With UNITS_RAW they are async-profiler's columns. */
struct columns columns_make(const struct report *report, const struct stack_totals *totals,
                            enum figure_units units);
/* `last` heads what follows the figures. */
void columns_print_names(FILE *out, const struct columns *columns, const char *last);
/* These return how many characters they have printed. */
size_t columns_print_row(FILE *out, const struct columns *columns, const struct row_figures *row);
size_t columns_print_blank(FILE *out, const struct columns *columns);
