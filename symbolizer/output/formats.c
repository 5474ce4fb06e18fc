#include "symbolizer/output/formats.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/output/jfr/jfr_writer.h"
#include "symbolizer/output/pprof.h"
#include "symbolizer/output/svg.h"
#include "symbolizer/output/text_formats.h"
#include "symbolizer/output/viewer/viewer.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

const struct report_format report_formats[] = {
    {"flat", flat_write, {".txt"}, .terminal_limit = 40, .is_dotted = true, .can_compare = true},
    {"traces", traces_write, .terminal_limit = 10, .is_dotted = true},
    {"collapsed", collapsed_write, {".collapsed", ".folded"}, .can_compare = true},
    {"tree", viewer_write_tree, .can_compare = true, .holds_all_events = true},
    {"flamegraph",
     viewer_write_flamegraph,
     {".html"},
     .can_compare = true,
     .holds_all_events = true},
    {"svg", svg_write, {".svg"}, .can_compare = true},
    {"heatmap", viewer_write_heatmap, .can_compare = true, .holds_all_events = true},
    {"jfr", jfr_write, {".jfr"}, .is_binary = true, .holds_all_events = true},
    {"pprof", pprof_write, {".pb.gz", ".pprof"}, .is_binary = true},
    {0},
};

static void add_to_list(struct buffer *list, const char *word)
{
    buffer_format(list, "%s%s", list->count ? ", " : "", word);
}

int report_format_parse(const char *text, const struct report_format **format, size_t *limit,
                        struct error *error)
{
    size_t length = strcspn(text, "=");
    const struct report_format *row = report_formats;
    while (row->name && (strlen(row->name) != length || strncmp(row->name, text, length) != 0))
        row++;
    if (!row->name) {
        struct buffer names = {0};
        for (row = report_formats; row->name; row++)
            add_to_list(&names, row->name);
        error_format(error, "unknown format '%s'; use one of %s", text, buffer_text(&names));
        buffer_free(&names);
        return -EINVAL;
    }
    uint64_t number = REPORT_LIMIT_UNSET;
    if (text[length] && !row->terminal_limit)
        return error_set(error, -EINVAL, "the format %s takes no =N", row->name);
    if (text[length] && units_parse_count(text + length + 1, 0, UINT32_MAX, &number, error))
        return -EINVAL;
    *format = row;
    *limit = number;
    return 0;
}

int report_format_of_path(const char *path, const struct report_format **format,
                          struct error *error)
{
    struct buffer known = {0};
    size_t length = strlen(path);
    *format = NULL;
    for (const struct report_format *row = report_formats; row->name; row++) {
        for (size_t i = 0; i < ARRAY_COUNT(row->extensions) && row->extensions[i]; i++) {
            size_t tail = strlen(row->extensions[i]);
            if (length >= tail && strcasecmp(path + length - tail, row->extensions[i]) == 0)
                *format = row;
            add_to_list(&known, row->extensions[i]);
        }
    }
    if (!*format)
        error_format(error, "cannot tell the format of '%s'; give -o FORMAT, or end the name in %s",
                     path, buffer_text(&known));
    buffer_free(&known);
    return *format ? 0 : -EINVAL;
}

int report_format_check_comparable(const struct report_format *format, struct error *error)
{
    if (format->can_compare)
        return 0;
    struct buffer names = {0};
    for (const struct report_format *row = report_formats; row->name; row++) {
        if (row->can_compare)
            add_to_list(&names, row->name);
    }
    error_format(error, "the format %s cannot show --diff; use one of %s", format->name,
                 buffer_text(&names));
    buffer_free(&names);
    return -EINVAL;
}
