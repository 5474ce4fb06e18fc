/* Its keys are promises; docs/reference/stalls.md lists them. */
#include "symbolizer/base/text.h"
#include "symbolizer/report/stack_totals.h"
#include "symbolizer/views/overview.h"
#include "symbolizer/views/stalls/episodes.h"

#include <inttypes.h>

enum { MOST_CULPRITS = 20 };

static void add_text(struct buffer *out, const char *key, const char *text)
{
    buffer_format(out, ", \"%s\": ", key);
    text_add_json_or_null(out, text);
}

static void add_stack(struct buffer *out, const struct episodes *episodes, const char *key,
                      uint32_t leaf, uint32_t root)
{
    const struct profile_stack *stacks = episodes->source.profile->stacks.items;
    name_path path = {0};
    for (uint32_t stack = leaf; stack != root; stack = stacks[stack].parent)
        vector_push(&path, naming_frame(episodes->source.naming, stacks[stack].frame));
    buffer_format(out, ", \"%s\": [", key);
    for (size_t i = path.count; i > 0; i--) {
        text_add_json(out, report_name(episodes->report, path.items[i - 1]));
        buffer_add_text(out, i > 1 ? ", " : "");
    }
    buffer_add_text(out, "]");
    vector_free(&path);
}

static void add_episode(struct buffer *out, const struct episodes *episodes,
                        const struct episode *episode)
{
    const struct profile *profile = episodes->source.profile;
    const struct profile_thread *thread = &profile->threads.items[episode->thread];
    const struct stall_parts *parts = &episode->parts;
    buffer_add_text(out, "{\"time\": \"");
    overview_add_time(out, episode->time_ns);
    buffer_format(out, "\", \"duration_ns\": %" PRIu64 ", \"pid\": %u", episode->duration_ns,
                  profile->processes.items[thread->process].pid);
    add_text(out, "cause", report_name(episodes->report, parts->cause));
    add_text(out, "detail", report_name(episodes->report, parts->detail));
    add_text(out, "thread", profile_text(profile, thread->name));
    add_stack(out, episodes, "stack", parts->stack, PROFILE_EMPTY_STACK);
    add_text(out, "blamed_thread", report_name(episodes->report, parts->blamed_thread));
    add_stack(out, episodes, "blamed_stack", parts->blamed_stack, parts->blamed_root);
    buffer_add_text(out, "}");
}

static void begin_total(struct buffer *out, const struct episodes *episodes,
                        const stall_totals *totals, size_t index)
{
    const struct stall_total *total = &totals->items[index];
    buffer_format(out, "%s\n    {\"count\": %.0f, \"duration_ns\": %" PRIu64, index ? "," : "",
                  total->count, total->duration_ns);
    add_text(out, "cause", report_name(episodes->report, total->longest.parts.cause));
}

void episodes_add_culprits_json(const struct episodes *episodes, struct buffer *out)
{
    struct buffer story = {0};
    buffer_add_text(out, "[");
    for (size_t i = 0; i < episodes->by_culprit.count && i < MOST_CULPRITS; i++) {
        const struct stall_total *total = &episodes->by_culprit.items[i];
        story.count = 0;
        episodes_add_story(episodes, &total->longest, total, &story);
        begin_total(out, episodes, &episodes->by_culprit, i);
        add_text(out, "description", buffer_text(&story));
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "\n  ]");
    buffer_free(&story);
}

void episodes_add_json(const struct episodes *episodes, struct buffer *out)
{
    buffer_format(out, "{\n  \"lost\": %.0f,\n  \"causes\": [", episodes->lost_count);
    for (size_t i = 0; i < episodes->by_cause.count; i++) {
        begin_total(out, episodes, &episodes->by_cause, i);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "\n  ],\n  \"culprits\": ");
    episodes_add_culprits_json(episodes, out);
    buffer_add_text(out, ",\n  \"episodes\": [");
    for (size_t i = 0; i < episodes->longest.count; i++) {
        buffer_add_text(out, i ? ",\n    " : "\n    ");
        add_episode(out, episodes, &episodes->longest.items[i]);
    }
    buffer_add_text(out, "\n  ]\n}\n");
}
