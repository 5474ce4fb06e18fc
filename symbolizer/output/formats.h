/* The formats that `-o` can name. */
#pragma once

#include "symbolizer/output/report.h"

struct report_format {
    const char *name;
    report_writer *write;
    /* The file name endings that choose it. */
    const char *extensions[3];
    /* Not 0 if it takes `=N`: the N for a terminal, where a long list would scroll its head away.
     */
    size_t terminal_limit;
    bool is_binary;
    /* Java names have dots. */
    bool is_dotted;
    bool can_compare;
    /* Without `-e` it holds every event. */
    bool holds_all_events;
};

/* Ends with a row without a name. The first is the default. */
extern const struct report_format report_formats[];

/* Reads `flat` or `flat=20`. Without an N, `*limit` is REPORT_LIMIT_UNSET. */
int report_format_parse(const char *text, const struct report_format **format, size_t *limit,
                        struct error *error);
#define REPORT_LIMIT_UNSET SIZE_MAX

/* The format that the ending of `path` chooses. */
int report_format_of_path(const char *path, const struct report_format **format,
                          struct error *error);
/* Returns 0 if `--diff` works with `format`. */
int report_format_check_comparable(const struct report_format *format, struct error *error);
