#include "symbolizer/views/viewer/viewer.h"

#include "symbolizer/base/embed.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/version.h"
#include "symbolizer/views/summary/summary.h"
#include "symbolizer/views/viewer/markup.h"
#include "symbolizer/views/viewer/page_data.h"
#include "symbolizer/views/viewer/page_header.h"
#include "symbolizer/views/viewer/page_stalls.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

/* rules.mk makes all but the first. */
EMBED_FILE(viewer_page, "symbolizer/views/viewer/page.html");
EMBED_FILE(viewer_style, "generated/viewer.css");
EMBED_FILE(viewer_style_hash, "generated/viewer.css.sha256");
EMBED_FILE(viewer_script, "generated/viewer.js");
EMBED_FILE(viewer_script_hash, "generated/viewer.js.sha256");

static void add_base64(struct buffer *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t start = 0; start < size; start += 3) {
        uint32_t group = 0;
        for (size_t i = start; i < start + 3; i++)
            group = group << 8 | (i < size ? bytes[i] : 0);
        for (size_t i = 0; i < 4; i++)
            buffer_add_u8(out, start + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

/* Deflated, because browsers can undo that themselves. */
static int add_packed(struct buffer *out, const struct buffer *data, struct error *error)
{
    uLongf size = compressBound(data->count);
    uint8_t *packed = memory_resize(NULL, size, 1);
    int status = compress(packed, &size, data->items, data->count);
    if (status == Z_OK)
        add_base64(out, packed, size);
    free(packed);
    if (status != Z_OK)
        return error_set(error, -ENOMEM, "cannot compress the page's data: %s", zError(status));
    return 0;
}

static void print_page(FILE *out, const char *title, const char *data)
{
    const struct {
        const char *marker;
        const char *text;
    } fields[] = {
        {"{{title}}", title},
        {"{{data}}", data},
        {"{{version}}", ASPROF_VERSION},
        {"{{style}}", viewer_style},
        {"{{style_hash}}", viewer_style_hash},
        {"{{script}}", viewer_script},
        {"{{script_hash}}", viewer_script_hash},
    };
    for (const char *at = viewer_page; *at;) {
        size_t i = 0;
        while (i < ARRAY_COUNT(fields) && !text_starts_with(at, fields[i].marker))
            i++;
        if (i < ARRAY_COUNT(fields)) {
            fputs(fields[i].text, out);
            at += strlen(fields[i].marker);
        } else {
            fputc(*at++, out);
        }
    }
}

/* The header's `summaries`, with one for each of the table's events. */
static int add_summaries(struct buffer *out, const struct report *report,
                         const struct sample_table *table, struct error *error)
{
    int result = 0;
    buffer_add_text(out, "\"summaries\":[");
    for (size_t i = 0; !result && i < table->events.count; i++) {
        struct report of_event = {
            .options = report->options, .source = report->source, .names = report->names};
        of_event.source.event =
            (uint32_t)(table->events.items[i] - report->source.selection->events.items);
        buffer_add_text(out, i ? "," : "");
        result = summary_add_json(out, &of_event, error);
    }
    buffer_add_u8(out, ']');
    return result;
}

static int write_page(const struct report *report, const char *view, FILE *out, struct error *error)
{
    struct buffer title = {0}, members = {0}, data = {0}, packed = {0};
    struct sample_table table;
    int result = sample_table_build(report, TABLE_EVERYTHING, &table, error);
    if (!result)
        result = add_summaries(&members, report, &table, error);
    buffer_add_text(&members, ",\"stalls\":");
    if (!result)
        result = page_stalls_add(&members, report, &table, error);
    if (!result) {
        markup_add_text(&title, page_title(report, &table));
        page_data_add(&data, report, &table, view, buffer_text(&members));
        result = add_packed(&packed, &data, error);
    }
    if (!result)
        print_page(out, buffer_text(&title), buffer_text(&packed));
    sample_table_free(&table);
    buffer_free(&title);
    buffer_free(&members);
    buffer_free(&data);
    buffer_free(&packed);
    return result;
}

int viewer_write_flamegraph(const struct report *report, FILE *out, struct error *error)
{
    return write_page(report, "flame", out, error);
}

int viewer_write_tree(const struct report *report, FILE *out, struct error *error)
{
    return write_page(report, "tree", out, error);
}

int viewer_write_heatmap(const struct report *report, FILE *out, struct error *error)
{
    return write_page(report, "heatmap", out, error);
}
