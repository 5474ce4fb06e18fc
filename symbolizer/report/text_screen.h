/* Width and colour for text that people read. A file or a pipe gets neither. */
#pragma once

#include "symbolizer/report/report.h"

enum text_style { STYLE_PLAIN, STYLE_HEADING, STYLE_FAINT, STYLE_HOT, STYLE_OWN };

void screen_print(FILE *out, const struct report *report, enum text_style style, const char *format,
                  ...) __attribute__((format(printf, 4, 5)));
/* Prints a text that has names in it, on a line of which `used` columns are taken. If it does not
 * fit, Java's packages are left out. */
void screen_print_names(FILE *out, const struct report *report, enum text_style style,
                        const char *text, size_t used);
/* The same for one name, which then also loses its beginning. */
void screen_print_name(FILE *out, const struct report *report, enum text_style style,
                       const char *name, size_t used);
/* Prints whole lines, broken between words on a terminal. */
void screen_print_paragraph(FILE *out, const struct report *report, int indent, const char *text);

static inline enum text_style screen_style_of_share(double percent)
{
    return percent >= 20 ? STYLE_HOT : STYLE_PLAIN;
}
