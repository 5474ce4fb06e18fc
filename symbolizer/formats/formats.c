#include "symbolizer/formats/formats.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/collapsed/collapsed.h"
#include "symbolizer/formats/jfr/reader/jfr_reader.h"
#include "symbolizer/formats/jfr/writer/jfr_writer.h"
#include "symbolizer/formats/nps/nps.h"
#include "symbolizer/formats/otlp/otlp.h"
#include "symbolizer/formats/pprof/pprof.h"
#include "symbolizer/formats/pprof/pprof_reader.h"
#include "symbolizer/formats/recording/recording_reader.h"
#include "symbolizer/views/summary/summary.h"
#include "symbolizer/views/svg.h"
#include "symbolizer/views/text_formats.h"
#include "symbolizer/views/viewer/viewer.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

/* The first row that recognises a file reads it. The recording is last, because it looks for its
 * magic number anywhere. */
const struct format formats[] = {
    {"summary", .write = summary_write, .is_dotted = true, .has_json = true},
    {"flat", .write = flat_write, .extensions = {".txt"}, .terminal_limit = 40, .is_dotted = true,
     .can_compare = true},
    {"top-down", .write = top_down_write, .terminal_limit = 40, .is_dotted = true},
    {"traces", .write = traces_write, .terminal_limit = 10, .is_dotted = true},
    {"stalls", .write = stalls_write, .terminal_limit = 10, .is_dotted = true, .has_json = true,
     .holds_all_events = true},
    {"collapsed", .read = collapsed_read, .noun = "collapsed stacks", .write = collapsed_write,
     .extensions = {".collapsed", ".folded"}, .can_compare = true, .lacks_heading = true},
    {"tree", .write = viewer_write_tree, .can_compare = true, .holds_tiers = true,
     .holds_all_events = true},
    {"flamegraph", .write = viewer_write_flamegraph, .extensions = {".html"}, .can_compare = true,
     .holds_tiers = true, .holds_all_events = true},
    {"svg", .write = svg_write, .extensions = {".svg"}, .can_compare = true, .holds_tiers = true},
    {"heatmap", .write = viewer_write_heatmap, .can_compare = true, .holds_tiers = true,
     .holds_all_events = true},
    {"jfr", .read = jfr_read, .recognises = jfr_recognises, .noun = "a JFR file",
     .write = jfr_write, .extensions = {".jfr"}, .holds_lines = true, .holds_tiers = true,
     .is_binary = true, .lacks_heading = true, .holds_all_events = true},
    {"pprof", .read = pprof_read, .recognises = pprof_recognises, .noun = "a pprof file",
     .write = pprof_write, .extensions = {".pb.gz", ".pprof"}, .holds_lines = true,
     .holds_tiers = true, .is_binary = true},
    {"otlp", .write = otlp_write, .extensions = {".otlp"}, .holds_lines = true, .holds_tiers = true,
     .is_binary = true, .holds_all_events = true},
    {"nps", .write = nps_write, .extensions = {".nps"}, .is_binary = true, .is_dotted = true,
     .lacks_heading = true},
    {"recording", .read = recording_read, .recognises = recording_recognises, .noun = "a recording",
     .is_input_only = true},
    {0},
};

const struct format *format_of_content(struct cursor start)
{
    const struct format *without_magic = NULL;
    for (const struct format *row = formats; row->name; row++) {
        if (row->recognises && row->recognises(start))
            return row;
        if (row->read && !row->recognises)
            without_magic = row;
    }
    return without_magic;
}

static void add_to_list(struct buffer *list, const char *word)
{
    buffer_format(list, "%s%s", list->count ? ", " : "", word);
}

/* Moves `list` to `out`, with "or" in place of its last comma. */
static void move_as_choice(struct buffer *out, struct buffer *list)
{
    const char *text = buffer_text(list), *comma = strrchr(text, ',');
    buffer_format(out, "%.*s or%s", (int)(comma - text), text, comma + 1);
    buffer_free(list);
}

void formats_list_inputs(struct buffer *out)
{
    struct buffer list = {0};
    for (size_t i = ARRAY_COUNT(formats); i-- > 0;) {
        if (formats[i].noun)
            add_to_list(&list, formats[i].noun);
    }
    move_as_choice(out, &list);
}

void formats_list_usage(struct buffer *out)
{
    struct buffer list = {0};
    for (const struct format *row = formats; row->name; row++) {
        if (row->is_input_only)
            continue;
        add_to_list(&list, row->name);
        buffer_format(&list, "%s%s", row->terminal_limit ? "[=N]" : "",
                      row == formats ? " (the default)" : "");
    }
    move_as_choice(out, &list);
}

void formats_list_names(struct buffer *out)
{
    for (const struct format *row = formats; row->name; row++) {
        if (!row->is_input_only)
            add_to_list(out, row->name);
    }
}

void formats_list_extensions(struct buffer *out)
{
    for (const struct format *row = formats; row->name; row++) {
        for (size_t i = 0; i < ARRAY_COUNT(row->extensions) && row->extensions[i]; i++)
            add_to_list(out, row->extensions[i]);
    }
}

int format_parse(const char *text, const struct format **format, size_t *limit, struct error *error)
{
    size_t length = strcspn(text, "=");
    const struct format *row = formats;
    while (row->name && (strlen(row->name) != length || strncmp(row->name, text, length) != 0))
        row++;
    if (!row->write) {
        struct buffer names = {0};
        formats_list_names(&names);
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

int format_of_path(const char *path, const struct format **format, struct error *error)
{
    size_t length = strlen(path);
    for (const struct format *row = formats; row->name; row++) {
        for (size_t i = 0; i < ARRAY_COUNT(row->extensions) && row->extensions[i]; i++) {
            size_t tail = strlen(row->extensions[i]);
            if (length >= tail && strcasecmp(path + length - tail, row->extensions[i]) == 0) {
                *format = row;
                return 0;
            }
        }
    }
    struct buffer known = {0};
    formats_list_extensions(&known);
    error_format(error, "cannot tell the format of '%s'; give -o FORMAT, or end the name in %s",
                 path, buffer_text(&known));
    buffer_free(&known);
    return -EINVAL;
}

int format_check_comparable(const struct format *format, struct error *error)
{
    if (format->can_compare)
        return 0;
    struct buffer names = {0};
    for (const struct format *row = formats; row->name; row++) {
        if (row->can_compare)
            add_to_list(&names, row->name);
    }
    error_format(error, "the format %s cannot show --diff; use one of %s", format->name,
                 buffer_text(&names));
    buffer_free(&names);
    return -EINVAL;
}
