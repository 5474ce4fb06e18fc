#include "symbolizer/views/viewer/page_quality.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/quality_summary.h"
#include "symbolizer/report/doubts.h"

#include <inttypes.h>
#include <string.h>

/* Incomplete or truncated stacks are worth a warning above this share of the samples. */
#define WARNING_SHARE 0.01
enum { DOUBTS_LISTED = 20 };

struct facts {
    struct buffer *out;
    size_t count;
    bool is_base;
    /* Tells the page's script how to explain a fact, and which events it bears on. */
    const char *topic;
    const char *heading;
};

static void add_fact(struct facts *facts, const char *name, const char *value, bool is_warning)
{
    buffer_format(facts->out, "%s{\"topic\":\"%s\",\"isBase\":%s,", facts->count++ ? "," : "",
                  facts->topic, facts->is_base ? "true" : "false");
    buffer_format(facts->out, "\"heading\":\"%s%s\",\"isWarning\":%s,\"name\":",
                  facts->is_base ? "Before: " : "", facts->heading, is_warning ? "true" : "false");
    text_add_json(facts->out, name);
    buffer_add_text(facts->out, ",\"value\":");
    text_add_json(facts->out, value);
    buffer_add_u8(facts->out, '}');
}

/* With its share, unless `whole` is 0. */
static void add_count(struct facts *facts, const char *name, uint64_t count, double whole,
                      bool is_warning)
{
    struct buffer value = {0};
    buffer_format(&value, "%" PRIu64, count);
    if (whole > 0)
        buffer_format(&value, " (%.2f%%)", 100 * (double)count / whole);
    add_fact(facts, name, buffer_text(&value), is_warning);
    buffer_free(&value);
}

static void add_causes(struct facts *facts, const char *heading, const struct quality_causes *group,
                       double whole)
{
    facts->heading = heading;
    for (size_t i = 0; i < group->causes.count; i++)
        add_count(facts, group->causes.items[i].name, group->causes.items[i].count, whole, false);
}

static void add_counters(struct facts *facts, const struct report_source *source)
{
    struct quality_summary quality;
    quality_summary_build(source->profile, PROFILE_NO_PROCESS, &quality);
    double samples = source->selection->profile_count;
    double java_stacks = (double)quality_summary_java_stacks(&quality);
    double tolerated = samples * WARNING_SHARE;

    /* An input without counters does not say that nothing was lost. */
    facts->topic = "counters";
    facts->heading = "Samples";
    if (source->profile->counters.count) {
        add_count(facts, "Lost", quality.lost.total, samples, quality.lost.total > 0);
        add_count(facts, "Incomplete stacks", quality.incomplete.total, samples,
                  (double)quality.incomplete.total > tolerated);
        add_count(facts, "Truncated stacks", quality.truncated, samples,
                  (double)quality.truncated > tolerated);
    } else {
        add_fact(facts, "Lost or incomplete", "none reported by the input", false);
    }
    add_causes(facts, "Lost, by cause", &quality.lost, samples);
    add_causes(facts, "Incomplete, by cause", &quality.incomplete, samples);
    if (java_stacks > 0) {
        facts->heading = "Java stacks";
        add_count(facts, "From the agent", quality.java_agent, java_stacks, false);
        add_count(facts, "From the outside walker", quality.java_walker, java_stacks, false);
        add_count(facts, "Incomplete", quality.java_incomplete, java_stacks, false);
    }
    facts->topic = "thinned";
    add_causes(facts, "Occurrences that other samples stand for", &quality.thinned, 0);
    quality_summary_free(&quality);
}

static void add_doubts(struct facts *facts, const struct report *report,
                       const struct report_source *source)
{
    const struct doubts *doubts = source->doubts;
    if (!doubts || doubts->percent <= 0)
        return;
    facts->topic = "inlining";
    facts->heading = "Approximate inlining, and the bounds on each method's own share";
    struct buffer value = {0};
    buffer_format(&value, "%.2f%% of %s", doubts->percent, doubts->event);
    add_fact(facts, "Approximate", buffer_text(&value), doubts->methods.count > 0);
    for (size_t i = 0; i < doubts->methods.count && i < DOUBTS_LISTED; i++) {
        value.count = 0;
        doubt_add_range(&value, &doubts->methods.items[i]);
        if (value.count)
            add_fact(facts, report_name(report, doubts->methods.items[i].name), buffer_text(&value),
                     false);
    }
    buffer_free(&value);
}

static bool table_has_process(const struct sample_table *table, uint32_t label)
{
    for (size_t i = 0; i < table->threads.count; i++) {
        if (table->threads.items[i].process == label)
            return true;
    }
    return false;
}

static void add_jvm(struct facts *facts, const struct profile *profile, uint32_t id,
                    const char *label)
{
    const struct profile_process *process = &profile->processes.items[id];
    const struct {
        const char *label;
        uint32_t text;
    } fields[] = {
        {"version: ", process->java_version},
        {"Java stacks: ", process->java_mode},
        {"because: ", process->java_reason},
        {"inlining: ", process->java_inlining},
    };
    struct buffer value = {0};
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        if (fields[i].text) {
            buffer_format(&value, "%s%s", value.count ? "\n" : "", fields[i].label);
            text_add_printable(&value, profile_text(profile, fields[i].text));
        }
    }
    if (value.count)
        add_fact(facts, label, buffer_text(&value), process->java_reason != 0);
    buffer_free(&value);
}

static void add_source(struct facts *facts, const struct report *report,
                       const struct report_source *source, const struct sample_table *table)
{
    const struct profile *profile = source->profile;
    facts->topic = "input";
    facts->heading = "Input";
    for (size_t i = 0; i < profile->warnings.count; i++)
        add_fact(facts, "Warning", profile_text(profile, profile->warnings.items[i]), true);
    add_counters(facts, source);
    add_doubts(facts, report, source);

    facts->topic = "jvms";
    facts->heading = "JVMs";
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        uint32_t label = naming_process(source->naming, i);
        if ((process->java_mode || process->java_version) && table_has_process(table, label))
            add_jvm(facts, profile, i, label ? report_name(report, label) : "JVM");
    }
    facts->topic = "recording";
    facts->heading = "Recording";
    for (size_t i = 0; i < profile->properties.count; i++) {
        const char *name = profile_text(profile, profile->properties.items[i].name);
        if (strcmp(name, "command") != 0)
            add_fact(facts, name, profile_text(profile, profile->properties.items[i].value), false);
    }
}

void page_quality_add(struct buffer *out, const struct report *report,
                      const struct sample_table *table)
{
    struct facts facts = {.out = out};
    buffer_add_u8(out, '[');
    add_source(&facts, report, &report->source, table);
    facts.is_base = true;
    if (report->base.profile)
        add_source(&facts, report, &report->base, table);
    buffer_add_u8(out, ']');
}
