#include "symbolizer/report/text_screen.h"

#include "symbolizer/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

/* With less room than this, a line had better wrap. */
enum { LEAST_NAME_COLUMNS = 24 };

void screen_print(FILE *out, const struct report *report, enum text_style style, const char *format,
                  ...)
{
    /* These read well on light and on dark terminals. */
    static const char *const codes[] = {
        [STYLE_HEADING] = "1", [STYLE_FAINT] = "2", [STYLE_HOT] = "1;31", [STYLE_OWN] = "36"};
    bool is_styled = report->screen.has_colour && style != STYLE_PLAIN;
    if (is_styled)
        fprintf(out, "\033[%sm", codes[style]);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    if (is_styled)
        fputs("\033[0m", out);
}

/* Words in lower case that each end in a dot, before a capital. */
static size_t package_length(const char *text)
{
    size_t length = 0;
    while (islower((unsigned char)text[length])) {
        length += strspn(text + length, "abcdefghijklmnopqrstuvwxyz0123456789_");
        if (text[length++] != '.')
            return 0;
    }
    return isupper((unsigned char)text[length]) ? length : 0;
}

static void add_without_packages(struct buffer *out, const char *text)
{
    for (bool begins_word = true; *text; text++) {
        if (begins_word)
            text += package_length(text);
        buffer_add_u8(out, (uint8_t)*text);
        begins_word = *text == ' ';
    }
}

static void print_fitted(FILE *out, const struct report *report, enum text_style style,
                         const char *text, size_t used, bool may_cut)
{
    size_t columns = report->screen.columns;
    size_t room = columns >= used + LEAST_NAME_COLUMNS ? columns - used : LEAST_NAME_COLUMNS;
    struct buffer shorter = {0};
    if (columns && used + text_width(text) > columns) {
        add_without_packages(&shorter, text);
        text = buffer_text(&shorter);
    }
    size_t width = text_width(text);
    bool is_cut = may_cut && columns && width > room;
    for (const char *end = text + strlen(text); is_cut && width >= room; width--)
        text_next_character(&text, end);
    screen_print(out, report, style, "%s%s", is_cut ? "…" : "", text);
    buffer_free(&shorter);
}

void screen_print_names(FILE *out, const struct report *report, enum text_style style,
                        const char *text, size_t used)
{
    print_fitted(out, report, style, text, used, false);
}

void screen_print_name(FILE *out, const struct report *report, enum text_style style,
                       const char *name, size_t used)
{
    print_fitted(out, report, style, name, used, true);
}

void screen_print_paragraph(FILE *out, const struct report *report, int indent, const char *text)
{
    size_t columns = report->screen.columns;
    while (*text) {
        size_t length = strlen(text);
        const char *space = columns > (size_t)indent && indent + length > columns
                                ? memrchr(text, ' ', columns - indent + 1)
                                : NULL;
        length = space ? (size_t)(space - text) : length;
        fprintf(out, "%*s%.*s\n", indent, "", (int)length, text);
        text += length + (space != NULL);
    }
}
