/* Its keys are promises; docs/reference/reports.md lists them. */
#include "symbolizer/base/text.h"
#include "symbolizer/report/doubts.h"
#include "symbolizer/views/summary/findings.h"
#include "symbolizer/views/summary/summary.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_ROWS = 20 };

static void add_key(struct buffer *out, const char *key)
{
    bool is_first = out->items[out->count - 1] == '{';
    buffer_format(out, "%s\"%s\": ", is_first ? "" : ", ", key);
}

static void add_number(struct buffer *out, const char *key, double number)
{
    add_key(out, key);
    buffer_format(out, "%.2f", number);
}

static void add_text(struct buffer *out, const char *key, const char *text)
{
    add_key(out, key);
    text_add_json_or_null(out, text);
}

static void add_name(struct buffer *out, const struct findings *findings, const char *key,
                     uint32_t name)
{
    add_text(out, key, report_name(findings->report, name));
}

/* Of a process or a pool, without its brackets. */
static void add_label(struct buffer *out, const struct findings *findings, const char *key,
                      uint32_t name)
{
    const char *label = report_name(findings->report, name);
    struct buffer text = {0};
    if (*label)
        buffer_add(&text, label + 1, strlen(label) - 2);
    add_text(out, key, buffer_text(&text));
    buffer_free(&text);
}

static void add_average(struct buffer *out, const struct findings *findings, double amount)
{
    if (findings_average(findings, findings->amount) > 0)
        add_number(out, findings->has_states ? "threads" : "cores",
                   findings_average(findings, amount));
}

static void add_share(struct buffer *out, const struct findings *findings, double amount)
{
    add_number(out, "percent", findings_percent(findings, amount));
    add_average(out, findings, amount);
}

static void add_process(struct buffer *out, const struct findings *findings, size_t index)
{
    const struct process_finding *process = &findings->processes.items[index];
    add_label(out, findings, "name", process->name);
    buffer_format(out, ", \"pid\": %u, \"processes\": %zu", process->pid, process->process_count);
    add_share(out, findings, process->amount);
    add_name(out, findings, "hottest", process->hottest);
}

static void add_mark(struct buffer *out, const struct findings *findings, uint32_t name)
{
    add_key(out, "approximate");
    buffer_add_text(out, doubts_mark_name(findings->report, name) != name ? "true" : "false");
}

static void add_path(struct buffer *out, const struct findings *findings, size_t index)
{
    const struct path_finding *path = &findings->hot_paths.items[index];
    add_name(out, findings, "method", path->name);
    buffer_format(out, ", \"depth\": %u", path->depth);
    add_share(out, findings, path->amount);
    add_mark(out, findings, path->name);
}

static void add_leaf(struct buffer *out, const struct findings *findings, size_t index)
{
    const struct leaf_finding *leaf = &findings->leaves.items[index];
    add_name(out, findings, "name", leaf->name);
    add_share(out, findings, leaf->amount);
    add_name(out, findings, "inside", leaf->inside);
    add_name(out, findings, "caller", leaf->caller);
    add_number(out, "caller_percent", findings_percent(findings, leaf->caller_amount));
    add_mark(out, findings, leaf->name);
}

static void add_wait(struct buffer *out, const struct findings *findings, size_t index)
{
    const struct wait_finding *wait = &findings->waits.items[index];
    add_label(out, findings, "process", wait->process);
    add_label(out, findings, "pool", wait->pool);
    add_text(out, "state", wait->state == THREAD_RUNNABLE ? "runnable" : "sleeping");
    add_name(out, findings, "activity", wait->activity);
    add_name(out, findings, "call", wait->call);
    add_name(out, findings, "site", wait->site);
    add_key(out, "pinned");
    buffer_add_text(out, wait->is_pinned ? "true" : "false");
    add_share(out, findings, wait->amount);
}

static void add_pool(struct buffer *out, const struct findings *findings, size_t index)
{
    add_label(out, findings, "pool", findings->idle_pools.items[index].name);
    add_average(out, findings, findings->idle_pools.items[index].amount);
}

static void add_tag(struct buffer *out, const struct findings *findings, size_t index)
{
    const struct profile *profile = findings->report->source.profile;
    const struct tag_key_total *key = &findings->tags.items[index];
    add_text(out, "key", profile_text(profile, key->text));
    add_number(out, "percent", 100 * key->amount / findings->amount);
    buffer_format(out, ", \"value_count\": %zu, \"values\": [", key->values.count);
    for (size_t i = 0; i < MIN(key->values.count, MOST_ROWS); i++) {
        buffer_add_text(out, i ? ", {" : "{");
        add_text(out, "value", profile_text(profile, key->values.items[i].text));
        add_number(out, "percent", 100 * key->values.items[i].amount / key->amount);
        buffer_add_u8(out, '}');
    }
    buffer_add_u8(out, ']');
}

static void add_list(struct buffer *out, const struct findings *findings, const char *key,
                     size_t count,
                     void (*add_row)(struct buffer *, const struct findings *, size_t))
{
    buffer_format(out, ",\n  \"%s\": [", key);
    for (size_t i = 0; i < MIN(count, MOST_ROWS); i++) {
        buffer_add_text(out, i ? ",\n    {" : "\n    {");
        add_row(out, findings, i);
        buffer_add_u8(out, '}');
    }
    buffer_add_text(out, count ? "\n  ]" : "]");
}

static void add_shares(struct buffer *out, const struct findings *findings, const char *key,
                       const char *const *names, const double *amounts, size_t count)
{
    buffer_format(out, ",\n  \"%s\": {", key);
    for (size_t i = 0; i < count; i++)
        add_number(out, names[i], findings_percent(findings, amounts[i]));
    buffer_add_u8(out, '}');
}

static bool tells_of_inlining(const struct profile *profile)
{
    bool tells = false;
    for (size_t i = 0; i < profile->processes.count; i++)
        tells |= profile->processes.items[i].java_inlining != 0;
    return tells;
}

static void add_trust(struct buffer *out, const struct findings *findings)
{
    buffer_add_text(out, ",\n  \"trust\": {");
    add_text(out, "verdict", findings_verdict(findings));
    add_number(out, "margin_points", findings->margin_points);
    add_number(out, "lost_percent", findings->lost_percent);
    add_number(out, "incomplete_percent", findings->incomplete_percent);
    if (findings->approximate_percent > 0 || tells_of_inlining(findings->report->source.profile))
        add_number(out, "approximate_percent", findings->approximate_percent);
    else
        add_text(out, "approximate_percent", "");
    add_text(out, "caveat", report_event(&findings->report->source)->caveat ?: "");
    struct buffer jdk = {0};
    findings_add_jdk_caveat(&jdk, findings);
    add_text(out, "jdk", buffer_text(&jdk));
    buffer_free(&jdk);
    buffer_add_u8(out, '}');
}

static void add_findings(struct buffer *out, const struct findings *findings)
{
    static const char *const parts[PART_COUNT] = {"application", "jit",    "gc",     "jvm",
                                                  "native",      "kernel", "unknown"};
    static const char *const states[THREAD_STATE_COUNT] = {"unknown", "running", "runnable",
                                                           "sleeping"};
    const struct selection_event *event = report_event(&findings->report->source);
    buffer_add_u8(out, '{');
    add_text(out, "event", event->name);
    buffer_format(out, ", \"samples\": %.15g, \"total\": %" PRIu64, findings->total.count,
                  findings->total.weight);
    add_text(out, "unit", weight_unit_name(event->unit));
    add_text(out, "shares_of", findings->by_weight ? "total" : "samples");
    add_number(out, "seconds", findings->seconds);
    add_average(out, findings, findings->amount);
    add_list(out, findings, "processes", findings->processes.count, add_process);
    if (!findings->has_classes)
        add_shares(out, findings, "split", parts, findings->parts, PART_COUNT);
    if (findings->has_states) {
        add_shares(out, findings, "states", states, findings->states, THREAD_STATE_COUNT);
        add_number(out, "idle_threads",
                   findings_average(findings, findings->amount - findings->active_amount));
        add_list(out, findings, "idle_pools", findings->idle_pools.count, add_pool);
        add_list(out, findings, "waits", findings->waits.count, add_wait);
    }
    add_list(out, findings, "hot_paths", findings->hot_paths.count, add_path);
    add_list(out, findings, "leaves", findings->leaves.count, add_leaf);
    if (findings->tags.count)
        add_list(out, findings, "tags", findings->tags.count, add_tag);
    if (findings->stalls.count) {
        buffer_add_text(out, ",\n  \"stalls\": ");
        episodes_add_culprits_json(&findings->stalls, out);
    }
    add_trust(out, findings);
    buffer_add_text(out, "\n}\n");
}

int summary_add_json(struct buffer *out, const struct report *report, struct error *error)
{
    struct findings findings;
    int result = findings_build(report, &findings, error);
    if (!result)
        add_findings(out, &findings);
    findings_free(&findings);
    return result;
}
