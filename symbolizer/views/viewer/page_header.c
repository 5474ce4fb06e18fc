#include "symbolizer/views/viewer/page_header.h"

#include "symbolizer/base/text.h"
#include "symbolizer/profile/stall_frames.h"
#include "symbolizer/views/viewer/page_quality.h"

#include <inttypes.h>

static const char *const theme_names[THEME_COUNT] = {"light", "dark"};
static const char *const state_names[THREAD_STATE_COUNT] = {
    [THREAD_STATE_UNKNOWN] = "not known",
    [THREAD_RUNNING] = "running",
    [THREAD_RUNNABLE] = "runnable",
    [THREAD_SLEEPING] = "sleeping",
};

static const char *json_boolean(bool value)
{
    return value ? "true" : "false";
}

static void add_texts(struct buffer *out, const char *key, const char *const *texts, size_t count)
{
    buffer_format(out, "\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, i ? "," : "");
        text_add_json(out, texts[i]);
    }
    buffer_add_text(out, "],");
}

static void add_events(struct buffer *out, const struct report *report,
                       const struct sample_table *table)
{
    size_t first_shown = 0;
    buffer_add_text(out, "\"events\":[");
    for (size_t i = 0; i < table->events.count; i++) {
        const struct selection_event *event = table->events.items[i];
        if (event == report_event(&report->source))
            first_shown = i;
        buffer_add_text(out, i ? ",{\"id\":" : "{\"id\":");
        text_add_json(out, event->name);
        buffer_add_text(out, ",\"name\":");
        text_add_json(out, event->title);
        buffer_format(out, ",\"count\":%.17g,\"interval\":%" PRIu64 ",\"meanWeight\":%.0f",
                      event->count, event->interval,
                      event->count >= 1 ? (double)event->weight / event->count : 0);
        bool opens_on_total =
            report_shows_weight(report->options, event->unit) ||
            (report->options->measure == MEASURE_DEFAULT && strcmp(event->name, STALLS_EVENT) == 0);
        buffer_format(out, ",\"unit\":\"%s\",\"measure\":\"%s\",\"hasTotal\":%s}",
                      weight_unit_name(event->unit), opens_on_total ? "total" : "samples",
                      json_boolean(event->weight > 0));
    }
    buffer_format(out, "],\"event\":%zu,", first_shown);
}

static void add_colours(struct buffer *out)
{
    buffer_add_text(out, "\"styles\":[");
    for (int style = 0; style < STYLE_COUNT; style++) {
        buffer_format(out, "%s{\"label\":\"%s\"", style ? "," : "", palette_style_label(style));
        for (int theme = 0; theme < THEME_COUNT; theme++) {
            buffer_format(out, ",\"%s\":[", theme_names[theme]);
            for (unsigned shade = 0; shade < PALETTE_SHADES; shade++)
                buffer_format(out, "%s\"%s\"", shade ? "," : "",
                              palette_frame_colour(style, shade, theme).text);
            buffer_add_u8(out, ']');
        }
        buffer_add_u8(out, '}');
    }
    buffer_add_text(out, "],\"changeColours\":{");
    for (int theme = 0; theme < THEME_COUNT; theme++) {
        buffer_format(out, "%s\"%s\":[", theme ? "," : "", theme_names[theme]);
        for (int step = -PALETTE_CHANGE_STEPS; step <= PALETTE_CHANGE_STEPS; step++)
            buffer_format(out, "\"%s\"%c", palette_change_colour(step, theme).text,
                          step < PALETTE_CHANGE_STEPS ? ',' : ']');
    }
    buffer_format(out, "},\"noisyShare\":%g,", PALETTE_NOISY_SHARE);
}

/* The name of the only process that one side has samples of, or NULL. */
static const char *only_process_name(const struct report_source *source,
                                     const struct sample_table *table, bool is_base)
{
    const struct profile *profile = source->profile;
    uint32_t label = 0;
    for (size_t i = 0; i < table->series.count; i++) {
        const struct table_series *series = &table->series.items[i];
        uint32_t process = table->threads.items[series->thread].process;
        if (series->is_base != is_base)
            continue;
        if (!process || (label && label != process))
            return NULL;
        label = process;
    }
    for (uint32_t i = 0; label && i < profile->processes.count; i++) {
        if (naming_process(source->naming, i) == label && profile->processes.items[i].name)
            return profile_text(profile, profile->processes.items[i].name);
    }
    return NULL;
}

const char *page_title(const struct report *report, const struct sample_table *table)
{
    const char *title = report->options->title;
    if (!title)
        title = only_process_name(&report->source, table, false);
    return title ? title : "Profile";
}

static void add_run(struct buffer *out, const struct report_source *source,
                    const struct sample_table *table, bool is_base)
{
    const struct selection *selection = source->selection;
    const char *process = only_process_name(source, table, is_base);
    struct buffer name = {0};
    buffer_add_text(&name, source->file_name ?: is_base ? "the base" : "the input");
    if (process)
        buffer_format(&name, ", %s", process);
    buffer_add_text(out, "{\"name\":");
    text_add_json(out, buffer_text(&name));
    buffer_free(&name);
    buffer_format(out, ",\"startMs\":%" PRIu64 ",\"durationNs\":%" PRIu64 "}",
                  selection->start_ns / NS_PER_MS, selection->end_ns - selection->start_ns);
}

static void add_runs(struct buffer *out, const struct report *report,
                     const struct sample_table *table)
{
    buffer_add_text(out, "\"runs\":[");
    add_run(out, &report->source, table, false);
    if (report->base.profile) {
        buffer_add_u8(out, ',');
        add_run(out, &report->base, table, true);
    }
    buffer_add_text(out, "],");
}

void page_header_add(struct buffer *out, const struct report *report,
                     const struct sample_table *table, const char *view, const char *members,
                     const page_names *names)
{
    const struct report_options *options = report->options;
    bool has_threads = false;
    for (size_t i = 0; i < table->threads.count; i++)
        has_threads |= table->threads.items[i].name != 0;

    buffer_format(out, "{\"view\":\"%s\",\"reverse\":%s,\"diff\":%s,\"minWidthPercent\":%g,", view,
                  json_boolean(options->reverse), json_boolean(report->base.profile),
                  options->minimum_width_percent);
    buffer_format(out, "\"hasThreads\":%s,\"perThread\":%s,", json_boolean(has_threads),
                  json_boolean(has_threads && options->per_thread));
    add_runs(out, report, table);
    buffer_format(out, "\"bucketNs\":%" PRIu64 ",\"bucketCount\":%u,", table->bucket_ns,
                  table->bucket_count);
    add_events(out, report, table);
    add_colours(out);
    add_texts(out, "states", state_names, THREAD_STATE_COUNT);
    buffer_format(out, "\"byTag\":%s,", json_boolean(options->naming.tag_key));
    add_texts(out, "tagKeys", table->tag_keys.items, table->tag_keys.count);
    add_texts(out, "names", names->items, names->count);
    buffer_format(out, "%s,\"facts\":", members);
    page_quality_add(out, report, table);
    buffer_add_u8(out, '}');
}
