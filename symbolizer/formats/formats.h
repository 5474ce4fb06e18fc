/* The one table of formats. Reading, `-o`, `-f`, the help and the completions follow from it. */
#pragma once

#include "symbolizer/reading/reader.h"
#include "symbolizer/report/report.h"

struct format {
    /* As `-o` takes it. */
    const char *name;

    /* NULL if it cannot be read. */
    format_reader *read;
    /* NULL for the one format without a magic number, which gets what no other recognises. */
    format_recogniser *recognises;
    /* As in "the file is not a recording". */
    const char *noun;

    /* `report` cannot write it, and the other fields below are zero. */
    bool is_input_only;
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
    /* It takes `--json`. */
    bool has_json;
    /* It has no place to say how much of it is approximate, so `report` does. */
    bool lacks_heading;
    /* Without `-e` it holds every event. */
    bool holds_all_events;
    /* It holds the lines of frames, or their tiers, whatever the options for names say. */
    bool holds_lines;
    bool holds_tiers;
};

/* Ends with a row without a name. The first is what `report` writes by default. */
extern const struct format formats[];

/* The format that is to read a file which starts so. */
const struct format *format_of_content(struct cursor start);

/* Reads `flat` or `flat=20`. Without an N, `*limit` is REPORT_LIMIT_UNSET. */
int format_parse(const char *text, const struct format **format, size_t *limit,
                 struct error *error);
#define REPORT_LIMIT_UNSET SIZE_MAX
/* The format that the ending of `path` chooses. */
int format_of_path(const char *path, const struct format **format, struct error *error);
/* Returns 0 if `--diff` works with `format`. */
int format_check_comparable(const struct format *format, struct error *error);

/* Lists for help and messages. `out` must be empty. They must not look at a row's functions, which
 * are NULL in the program that makes the man page. */

/* `a recording, a pprof file, a JFR file or collapsed stacks` */
void formats_list_inputs(struct buffer *out);
/* `summary, flat, …` */
void formats_list_names(struct buffer *out);
/* `summary (the default), flat[=N], … or pprof` */
void formats_list_usage(struct buffer *out);
/* `.txt, .collapsed, …` */
void formats_list_extensions(struct buffer *out);
