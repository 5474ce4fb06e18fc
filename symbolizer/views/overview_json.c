/* The JSON of `info`. Its keys are promises; docs/reference/commands.md lists them. */
#include "symbolizer/views/overview.h"

#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <inttypes.h>

/* A member that follows another. An empty text is null. */
static void add_text_member(struct buffer *out, const struct profile *profile, const char *key,
                            uint32_t text)
{
    buffer_format(out, ", \"%s\": ", key);
    if (text)
        text_add_json(out, profile_text(profile, text));
    else
        buffer_add_text(out, "null");
}

static void start_row(struct buffer *out, size_t index)
{
    buffer_add_text(out, index ? ",\n    " : "\n    ");
}

static void end_rows(struct buffer *out, size_t count)
{
    buffer_add_text(out, count ? "\n  ]" : "]");
}

static void add_times(struct buffer *out, const struct profile *profile)
{
    if (!profile->start_ns) {
        buffer_add_text(out,
                        "  \"start\": null,\n  \"end\": null,\n  \"duration_seconds\": null,\n");
        return;
    }
    buffer_add_text(out, "  \"start\": \"");
    overview_add_time(out, profile->start_ns);
    buffer_add_text(out, "\",\n  \"end\": \"");
    overview_add_time(out, profile->end_ns);
    buffer_format(out, "\",\n  \"duration_seconds\": %.6f,\n",
                  (double)(profile->end_ns - profile->start_ns) / (double)NS_PER_SECOND);
}

static void add_events(struct buffer *out, const struct overview *overview)
{
    buffer_add_text(out, "  \"events\": [");
    for (size_t i = 0; i < overview->events.count; i++) {
        const struct overview_event *entry = &overview->events.items[i];
        start_row(out, i);
        buffer_add_text(out, "{\"name\": ");
        text_add_json(out, profile_text(overview->profile, entry->event->name));
        buffer_format(out,
                      ", \"samples\": %.15g, \"total\": %" PRIu64
                      ", \"unit\": \"%s\", \"interval\": %" PRIu64 "}",
                      entry->samples, entry->weight, weight_unit_name(entry->event->unit),
                      entry->event->interval);
    }
    end_rows(out, overview->events.count);
}

static void add_java_stacks(struct buffer *out, const struct quality_summary *quality)
{
    buffer_format(out,
                  "\"java_stacks\": {\"agent\": %" PRIu64 ", \"walker\": %" PRIu64
                  ", \"incomplete\": %" PRIu64 ", \"compared\": %" PRIu64 ", \"agreed\": %" PRIu64
                  "}",
                  quality->java_agent, quality->java_walker, quality->java_incomplete,
                  quality->java_compared, quality->java_agreed);
}

static void add_causes(struct buffer *out, const char *key, const char *detail,
                       const struct quality_causes *group)
{
    buffer_format(out, ",\n  \"%s\": %" PRIu64 ",\n  \"%s_by_%s\": {", key, group->total, key,
                  detail);
    for (size_t i = 0; i < group->causes.count; i++) {
        buffer_add_text(out, i ? ", " : "");
        text_add_json(out, group->causes.items[i].name);
        buffer_format(out, ": %" PRIu64, group->causes.items[i].count);
    }
    buffer_add_text(out, "}");
}

static void add_process(struct buffer *out, const struct profile *profile,
                        struct overview_process entry)
{
    const struct profile_process *process = &profile->processes.items[entry.id];
    buffer_format(out, "{\"pid\": %u, \"name\": ", process->pid);
    text_add_json(out, profile_text(profile, process->name));
    buffer_format(out, ", \"samples\": %.15g", entry.samples);
    add_text_member(out, profile, "java", process->java_mode);
    add_text_member(out, profile, "reason", process->java_reason);
    add_text_member(out, profile, "version", process->java_version);
    add_text_member(out, profile, "inlining", process->java_inlining);
    add_text_member(out, profile, "host", process->host);
    add_text_member(out, profile, "cgroup", process->cgroup);
    add_text_member(out, profile, "container", process->container);
    if (process->pod)
        add_text_member(out, profile, "pod", process->pod);
    if (process->java_mode) {
        struct quality_summary quality;
        quality_summary_build(profile, entry.id, &quality);
        buffer_add_text(out, ", ");
        add_java_stacks(out, &quality);
        quality_summary_free(&quality);
    }
    buffer_add_text(out, "}");
}

static void add_lists(struct buffer *out, const struct overview *overview)
{
    const struct profile *profile = overview->profile;
    buffer_add_text(out, ",\n  \"processes\": [");
    for (size_t i = 0; i < overview->processes.count; i++) {
        start_row(out, i);
        add_process(out, profile, overview->processes.items[i]);
    }
    end_rows(out, overview->processes.count);

    buffer_add_text(out, ",\n  \"properties\": [");
    for (size_t i = 0; i < profile->properties.count; i++) {
        start_row(out, i);
        buffer_add_text(out, "{\"name\": ");
        text_add_json(out, profile_text(profile, profile->properties.items[i].name));
        add_text_member(out, profile, "value", profile->properties.items[i].value);
        buffer_add_text(out, "}");
    }
    end_rows(out, profile->properties.count);

    buffer_add_text(out, ",\n  \"warnings\": [");
    for (size_t i = 0; i < profile->warnings.count; i++) {
        start_row(out, i);
        text_add_json(out, profile_text(profile, profile->warnings.items[i]));
    }
    end_rows(out, profile->warnings.count);
}

void overview_add_json(const struct overview *overview, struct buffer *out)
{
    const struct quality_summary *quality = &overview->quality;
    buffer_add_text(out, "{\n");
    add_times(out, overview->profile);
    buffer_format(out, "  \"samples\": %.15g,\n", overview->samples);
    add_events(out, overview);
    buffer_add_text(out, ",\n  ");
    add_java_stacks(out, quality);
    buffer_format(out, ",\n  \"truncated\": %" PRIu64, quality->truncated);
    if (quality->unnamed)
        buffer_format(out, ",\n  \"unnamed\": %" PRIu64, quality->unnamed);
    add_causes(out, "lost", "cause", &quality->lost);
    add_causes(out, "incomplete", "cause", &quality->incomplete);
    add_causes(out, "agent_failed", "cause", &quality->agent_failed);
    add_causes(out, "thinned", "event", &quality->thinned);
    if (quality->lacking_tags.total)
        add_causes(out, "lacking_tags", "cause", &quality->lacking_tags);
    add_lists(out, overview);
    buffer_add_text(out, "\n}\n");
}
