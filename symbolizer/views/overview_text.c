/* The text of `info`. */
#include "symbolizer/views/overview.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"
#include "symbolizer/report/text_figures.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 14,
    /* A name beyond this would push every row off the screen, so it moves only its own. */
    WIDEST_EVENT_COLUMN = 100,
};

static void add_amount(struct buffer *out, uint64_t amount, enum weight_unit unit)
{
    buffer_add_text(out, figure_of_amount(amount, unit).text);
}

/* How many characters `text` has once it is printable. */
static size_t width_of(const char *text)
{
    struct buffer printable = {0};
    text_add_printable(&printable, text);
    size_t width = text_width(buffer_text(&printable));
    buffer_free(&printable);
    return width;
}

/* At least one space follows. */
static void add_padded(struct buffer *out, const char *text, size_t width)
{
    size_t used = width_of(text);
    text_add_printable(out, text);
    buffer_format(out, "%*s", used < width ? (int)(width - used) : 1, "");
}

static void add_label(struct buffer *out, const char *label)
{
    add_padded(out, label, LABEL_WIDTH);
}

/* Nothing if the text is empty. */
static void add_field(struct buffer *out, const struct profile *profile, const char *before,
                      uint32_t text)
{
    if (!text)
        return;
    buffer_add_text(out, before);
    text_add_printable(out, profile_text(profile, text));
}

static void add_facts(struct buffer *out, const struct profile *profile)
{
    if (profile->start_ns) {
        add_label(out, "duration");
        add_amount(out, profile->end_ns - profile->start_ns, WEIGHT_NANOSECONDS);
        buffer_add_text(out, ", from ");
        overview_add_time(out, profile->start_ns);
        buffer_add_u8(out, '\n');
    }
    for (size_t i = 0; i < profile->properties.count; i++) {
        add_label(out, profile_text(profile, profile->properties.items[i].name));
        add_field(out, profile, "", profile->properties.items[i].value);
        buffer_add_u8(out, '\n');
    }
}

static void add_events(struct buffer *out, const struct overview *overview)
{
    const struct profile *profile = overview->profile;
    size_t width = LABEL_WIDTH;
    for (size_t i = 0; i < profile->events.count; i++) {
        size_t wanted = width_of(profile_text(profile, profile->events.items[i].name)) + 2;
        if (wanted > width && wanted <= WIDEST_EVENT_COLUMN)
            width = wanted;
    }
    buffer_add_text(out, out->count ? "\nEvents\n" : "Events\n");
    for (size_t i = 0; i < overview->events.count; i++) {
        const struct overview_event *entry = &overview->events.items[i];
        buffer_add_text(out, "  ");
        add_padded(out, profile_text(profile, entry->event->name), width);
        buffer_format(out, "%.15g sample%s", entry->samples, entry->samples == 1 ? "" : "s");
        if (entry->weight) {
            buffer_add_text(out, ", ");
            add_amount(out, entry->weight, entry->event->unit);
            buffer_add_text(out, " in all");
        }
        if (entry->event->interval) {
            buffer_add_text(out, ", interval ");
            add_amount(out, entry->event->interval, entry->event->unit);
        }
        buffer_add_u8(out, '\n');
    }
}

static void add_share(struct buffer *out, uint64_t part, uint64_t whole, const char *words)
{
    buffer_format(out, "%" PRIu64 " (%.1f%%) %s", part, 100 * (double)part / (double)whole, words);
}

static void add_causes(struct buffer *out, const char *label, const struct quality_causes *group)
{
    buffer_add_text(out, "  ");
    add_label(out, label);
    buffer_format(out, "%" PRIu64 "\n", group->total);
    for (size_t i = 0; i < group->causes.count; i++) {
        buffer_format(out, "  %*s  %" PRIu64 " ", LABEL_WIDTH, "", group->causes.items[i].count);
        text_add_printable(out, group->causes.items[i].name);
        buffer_add_u8(out, '\n');
    }
}

static void add_quality(struct buffer *out, const struct quality_summary *quality)
{
    buffer_add_text(out, "\nQuality\n");
    uint64_t java_stacks = quality_summary_java_stacks(quality);
    if (java_stacks) {
        buffer_format(out, "  %-*s", LABEL_WIDTH, "Java stacks");
        add_share(out, quality->java_agent, java_stacks, "from the agent, ");
        add_share(out, quality->java_walker, java_stacks, "from the walker, ");
        add_share(out, quality->java_incomplete, java_stacks, "incomplete\n");
    }
    if (quality->java_compared) {
        buffer_format(out, "  %-*s", LABEL_WIDTH, "agreed");
        add_share(out, quality->java_agreed, quality->java_compared, "of the ");
        buffer_format(out, "%" PRIu64 " stacks that both gave\n", quality->java_compared);
    }
    add_causes(out, "lost", &quality->lost);
    add_causes(out, "incomplete", &quality->incomplete);
    buffer_format(out, "  %-*s%" PRIu64 "\n", LABEL_WIDTH, "truncated", quality->truncated);
    if (quality->unnamed)
        buffer_format(out, "  %-*s%" PRIu64 "\n", LABEL_WIDTH, "unnamed", quality->unnamed);
    if (quality->agent_failed.total)
        add_causes(out, "agent failed", &quality->agent_failed);
    if (quality->lacking_tags.total)
        add_causes(out, "lacking tags", &quality->lacking_tags);
    if (quality->thinned.total)
        add_causes(out, "thinned", &quality->thinned);
}

static void add_process(struct buffer *out, const struct profile *profile,
                        struct overview_process entry, bool shows_host)
{
    const struct profile_process *process = &profile->processes.items[entry.id];
    const struct {
        const char *label;
        uint32_t text;
    } details[] = {
        {"JVM", process->java_version},
        {"Java stacks", process->java_mode},
        {"because", process->java_reason},
        {"inlining", process->java_inlining},
        {"pod", process->pod},
        {"container", process->container},
        {"cgroup", process->java_mode ? process->cgroup : 0},
        {"host", shows_host ? process->host : 0},
    };
    buffer_format(out, "%9u %9.15g", process->pid, entry.samples);
    add_field(out, profile, "  ", process->name);
    for (size_t i = 0; i < ARRAY_COUNT(details); i++) {
        if (details[i].text)
            buffer_format(out, "\n%23s%s", "", details[i].label);
        add_field(out, profile, ": ", details[i].text);
    }
    buffer_add_u8(out, '\n');
}

static void add_processes(struct buffer *out, const struct overview *overview, size_t limit)
{
    const struct profile_process *processes = overview->profile->processes.items;
    const struct overview_process *entries = overview->processes.items;
    bool several_hosts = false;
    for (size_t i = 0; i < overview->processes.count; i++)
        several_hosts |= processes[entries[i].id].host != processes[entries[0].id].host;

    buffer_format(out, "\nProcesses\n%9s %9s  name\n", "pid", "samples");
    size_t hidden = 0;
    for (size_t i = 0; i < overview->processes.count; i++) {
        if (i < limit || processes[entries[i].id].java_mode)
            add_process(out, overview->profile, entries[i], several_hosts);
        else
            hidden++;
    }
    if (hidden)
        buffer_format(out, "  and %zu more; --all lists them\n", hidden);
}

void overview_add_text(const struct overview *overview, size_t process_limit, struct buffer *out)
{
    const struct profile *profile = overview->profile;
    add_facts(out, profile);
    add_events(out, overview);
    add_quality(out, &overview->quality);
    if (overview->processes.count)
        add_processes(out, overview, process_limit);
    if (profile->warnings.count)
        buffer_add_text(out, "\nWarnings\n");
    for (size_t i = 0; i < profile->warnings.count; i++) {
        add_field(out, profile, "  ", profile->warnings.items[i]);
        buffer_add_u8(out, '\n');
    }
}
