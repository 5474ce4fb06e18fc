#include "symbolizer/base/text.h"
#include "symbolizer/profile/stall_frames.h"
#include "symbolizer/report/doubts.h"
#include "symbolizer/report/text_figures.h"
#include "symbolizer/report/text_screen.h"
#include "symbolizer/views/summary/findings.h"
#include "symbolizer/views/summary/summary.h"
#include "symbolizer/views/text_formats.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* With the hot paths, these keep a summary within 40 lines. */
enum { PROCESS_ROWS = 6, LEAF_ROWS = 8, FEWER_ROWS = 4, POOLS_NAMED = 3, EVENTS_NAMED = 8 };
enum { MOST_STALLS = 20, TAG_KEYS_NAMED = 3, TAG_VALUES_NAMED = 3, TAG_ROWS = 12 };
static const double least_row_percent = 0.5;
/* A caller that has less of its leaf is said to be one of several. */
static const double sole_caller_part = 0.9;

struct page {
    FILE *out;
    const struct report *report;
    const struct findings *findings;
    /* The text of the row or paragraph at hand. */
    struct buffer text;
};

static const char *name_of(const struct page *page, uint32_t name)
{
    return report_name(page->report, doubts_mark_name(page->report, name));
}

static void add_label(struct page *page, uint32_t name)
{
    const char *label = report_name(page->report, name);
    if (*label)
        buffer_add(&page->text, label + 1, strlen(label) - 2);
    else
        buffer_add_text(&page->text, "(unknown)");
}

static void print_heading(struct page *page, const char *heading)
{
    fputc('\n', page->out);
    screen_print(page->out, page->report, STYLE_HEADING, "%s", heading);
    fputc('\n', page->out);
}

static void print_paragraph(struct page *page, int indent)
{
    screen_print_paragraph(page->out, page->report, indent, buffer_text(&page->text));
    page->text.count = 0;
}

static bool is_worth_a_row(const struct page *page, double amount)
{
    return findings_percent(page->findings, amount) >= least_row_percent;
}

static void print_rest_of_row(struct page *page, enum text_style style, size_t used)
{
    screen_print_names(page->out, page->report, style, buffer_text(&page->text), used);
    fputc('\n', page->out);
    page->text.count = 0;
}

/* Returns the width of its figures. */
static size_t print_row(struct page *page, double amount, unsigned depth, enum text_style style)
{
    const struct findings *findings = page->findings;
    double percent = findings_percent(findings, amount);
    screen_print(page->out, page->report, screen_style_of_share(percent), "%6.1f%%", percent);
    int used = (int)strlen("-100.0%");
    if (findings_average(findings, findings->amount) > 0)
        used += fprintf(page->out, " %6.2f %s", findings_average(findings, amount),
                        findings->has_states ? "threads" : "cores");
    else if (findings->by_weight)
        used += fprintf(
            page->out, " %12s",
            figure_of_amount((uint64_t)amount, report_event(&page->report->source)->unit).text);
    used += fprintf(page->out, "  %*s", 2 * (int)depth, "");
    print_rest_of_row(page, style, (size_t)used);
    return (size_t)used;
}

static void print_totals(struct page *page)
{
    const struct findings *findings = page->findings;
    const struct selection_event *event = report_event(&page->report->source);
    if (page->report->options->title) {
        text_add_printable(&page->text, page->report->options->title);
        print_paragraph(page, 0);
    }
    text_add_printable(&page->text, event->title);
    buffer_add_text(&page->text, ": ");
    if (findings->total.weight && event->unit != WEIGHT_COUNT)
        buffer_format(&page->text, "%s, ",
                      figure_of_amount(findings->total.weight, event->unit).text);
    double average = findings_average(findings, findings->amount);
    if (average > 0)
        buffer_format(&page->text, "%.2f %s on average, ", average,
                      findings->has_states ? "threads" : "cores");
    buffer_format(&page->text, "%s sample%s", figure_of_count(findings->total.count).text,
                  findings->total.count == 1 ? "" : "s");
    if (event->count < event->unfiltered_count)
        buffer_format(&page->text, " of %s", figure_of_count(event->unfiltered_count).text);
    if (findings->seconds > 0)
        buffer_format(&page->text, " over %.2f s", findings->seconds);
    screen_print(page->out, page->report, STYLE_HEADING, "%s", buffer_text(&page->text));
    fputc('\n', page->out);
    page->text.count = 0;
}

static void print_idle(struct page *page)
{
    const struct findings *findings = page->findings;
    double idle_amount = findings->amount - findings->active_amount;
    if (!findings->idle_pools.count)
        return;
    buffer_format(&page->text, "Set aside as idle: %.0f%%", 100 * idle_amount / findings->amount);
    if (findings_average(findings, idle_amount) > 0)
        buffer_format(&page->text, ", or %.0f threads", findings_average(findings, idle_amount));
    for (size_t i = 0; i < findings->idle_pools.count && i < POOLS_NAMED; i++) {
        buffer_add_text(&page->text, i ? ", " : " (");
        add_label(page, findings->idle_pools.items[i].name);
    }
    buffer_format(&page->text, "%s). Shares are of the rest.",
                  findings->idle_pools.count > POOLS_NAMED ? " and others" : "");
    print_paragraph(page, 0);
}

static void print_processes(struct page *page)
{
    const struct findings *findings = page->findings;
    size_t shown = 0;
    print_heading(page, "Processes, with the hottest method of each");
    for (; shown < findings->processes.count && shown < PROCESS_ROWS; shown++) {
        const struct process_finding *process = &findings->processes.items[shown];
        if (shown && !is_worth_a_row(page, process->amount))
            break;
        add_label(page, process->name);
        if (process->process_count > 1)
            buffer_format(&page->text, " (%zu processes)", process->process_count);
        else if (process->pid)
            buffer_format(&page->text, " (pid %u)", process->pid);
        if (process->hottest)
            buffer_format(&page->text, ": %s", name_of(page, process->hottest));
        print_row(page, process->amount, 0, STYLE_PLAIN);
    }
    double other_amount = 0;
    size_t other_count = 0;
    for (; shown < findings->processes.count; shown++) {
        other_amount += findings->processes.items[shown].amount;
        other_count += findings->processes.items[shown].process_count;
    }
    if (is_worth_a_row(page, other_amount)) {
        buffer_format(&page->text, "(%zu more)", other_count);
        print_row(page, other_amount, 0, STYLE_FAINT);
    }
}

/* The largest first, in one paragraph. */
static void print_shares(struct page *page, const char *heading, const char *const *names,
                         const double *amounts, size_t count)
{
    print_heading(page, heading);
    for (unsigned shown = 0;;) {
        size_t best = count;
        for (size_t i = 0; i < count; i++) {
            if (!(shown >> i & 1) && (best == count || amounts[i] > amounts[best]))
                best = i;
        }
        if (best == count || !is_worth_a_row(page, amounts[best]))
            break;
        buffer_format(&page->text, "%s%s %.0f%%", shown ? ", " : "", names[best],
                      findings_percent(page->findings, amounts[best]));
        shown |= 1U << best;
    }
    print_paragraph(page, 2);
}

static void print_split(struct page *page)
{
    static const char *const parts[PART_COUNT] = {
        "application", "JIT compiler", "garbage collection", "other JVM work", "native code",
        "kernel",      "unknown"};
    static const char *const states[THREAD_STATE_COUNT] = {"unknown", "running",
                                                           "waiting for a CPU", "sleeping"};
    const struct findings *findings = page->findings;
    if (findings->has_states)
        print_shares(page, "States", states, findings->states, THREAD_STATE_COUNT);
    else if (!findings->has_classes)
        print_shares(page, "What was running", parts, findings->parts, PART_COUNT);
}

/* A value's share is of the samples that have its key. */
static void print_tag_key(struct page *page, const struct tag_key_total *key, size_t most_values,
                          bool has_rows)
{
    const struct profile *profile = page->report->source.profile;
    text_add_printable(&page->text, profile_text(profile, key->text));
    buffer_format(&page->text, ", on %.0f%% of all:", 100 * key->amount / page->findings->amount);
    for (size_t i = 0; i < key->values.count && i < most_values; i++) {
        if (has_rows)
            print_paragraph(page, i ? 4 : 2);
        else
            buffer_add_text(&page->text, i ? ", " : " ");
        text_add_printable(&page->text, profile_text(profile, key->values.items[i].text));
        buffer_format(&page->text, " %.1f%%", 100 * key->values.items[i].amount / key->amount);
    }
    if (key->values.count > most_values)
        buffer_format(&page->text, ", and %zu more", key->values.count - most_values);
    print_paragraph(page, has_rows ? 4 : 2);
}

static void print_tags(struct page *page)
{
    const tag_totals *tags = &page->findings->tags;
    const char *split_key = page->report->options->naming.tag_key ?: "";
    if (tags->count)
        print_heading(page, "Tags, for --tag and --by-tag");
    for (size_t i = 0; i < tags->count && i < TAG_KEYS_NAMED; i++) {
        const char *key = profile_text(page->report->source.profile, tags->items[i].text);
        bool has_rows = strcmp(key, split_key) == 0;
        print_tag_key(page, &tags->items[i], has_rows ? TAG_ROWS : TAG_VALUES_NAMED, has_rows);
    }
    for (size_t i = TAG_KEYS_NAMED; i < tags->count && i < TAG_ROWS; i++) {
        buffer_add_text(&page->text, page->text.count ? ", " : "also ");
        text_add_printable(&page->text,
                           profile_text(page->report->source.profile, tags->items[i].text));
    }
    if (page->text.count)
        print_paragraph(page, 2);
}

static void print_waits(struct page *page)
{
    const struct findings *findings = page->findings;
    size_t most_rows = FEWER_ROWS - (findings->processes.count > 0);
    for (size_t i = 0; i < findings->waits.count && i < most_rows; i++) {
        const struct wait_finding *wait = &findings->waits.items[i];
        if (!is_worth_a_row(page, wait->amount))
            break;
        if (!i)
            print_heading(page, "Waits");
        buffer_add_text(&page->text, wait->state == THREAD_RUNNABLE
                                         ? "waiting for a CPU"
                                         : name_of(page, wait->activity));
        if (wait->call ?: wait->site)
            buffer_format(&page->text, " in %s", name_of(page, wait->call ?: wait->site));
        size_t used = print_row(page, wait->amount, 0, STYLE_PLAIN);
        if (wait->call)
            buffer_format(&page->text, "from %s, ", name_of(page, wait->site));
        buffer_add_text(&page->text, wait->is_pinned ? "pinned to " : "on ");
        add_label(page, wait->pool);
        if (wait->process) {
            buffer_add_text(&page->text, " of ");
            add_label(page, wait->process);
        }
        fprintf(page->out, "%*s", (int)used + 2, "");
        print_rest_of_row(page, STYLE_PLAIN, used + 2);
    }
}

static void print_hot_paths(struct page *page)
{
    const struct findings *findings = page->findings;
    if (!findings->hot_paths.count)
        return;
    buffer_add_text(&page->text, "Hot paths");
    if (findings->processes.count) {
        buffer_add_text(&page->text, " of ");
        add_label(page, findings->processes.items[0].name);
    }
    buffer_add_text(&page->text, ", with all that they call");
    print_heading(page, buffer_text(&page->text));
    page->text.count = 0;
    for (size_t i = 0; i < findings->hot_paths.count; i++) {
        const struct path_finding *path = &findings->hot_paths.items[i];
        buffer_add_text(&page->text, name_of(page, path->name));
        print_row(page, path->amount, path->depth, path->is_own ? STYLE_OWN : STYLE_PLAIN);
    }
}

static void print_leaves(struct page *page)
{
    const struct findings *findings = page->findings;
    size_t most_rows = findings->has_states && findings->processes.count   ? 0
                       : findings->has_states || findings->processes.count ? FEWER_ROWS + 1
                                                                           : LEAF_ROWS;
    for (size_t i = 0; i < findings->leaves.count && i < most_rows; i++) {
        const struct leaf_finding *leaf = &findings->leaves.items[i];
        if (!is_worth_a_row(page, leaf->amount))
            break;
        if (!i)
            print_heading(page, findings->has_classes  ? "Classes"
                                : findings->has_states ? "Hottest leaves, while running"
                                                       : "Hottest leaves");
        buffer_add_text(&page->text, name_of(page, leaf->name));
        if (leaf->caller)
            buffer_format(&page->text, " from %s%s", report_name(page->report, leaf->caller),
                          leaf->caller_amount < sole_caller_part * leaf->amount ? " and others"
                                                                                : "");
        if (leaf->inside)
            buffer_format(&page->text, " (in %s)", name_of(page, leaf->inside));
        print_row(page, leaf->amount, 0, STYLE_PLAIN);
    }
}

static void add_flaw(struct page *page, double percent, const char *what)
{
    if (percent > 0)
        buffer_format(&page->text, " %.1f%% %s.", fmax(percent, 0.1), what);
}

static void print_trust(struct page *page)
{
    const struct findings *findings = page->findings;
    const struct profile *profile = page->report->source.profile;
    buffer_format(&page->text, "Trust: %s", findings_verdict(findings));
    print_heading(page, buffer_text(&page->text));
    page->text.count = 0;
    buffer_format(&page->text, "By chance, a share can be off by %.1f points.",
                  findings->margin_points);
    add_flaw(page, findings->lost_percent, "is of samples that were lost");
    add_flaw(page, findings->incomplete_percent, "is of stacks that are not whole");
    if (findings->lost_percent + findings->incomplete_percent <= 0)
        buffer_add_text(&page->text, " No sample was lost, and every stack is whole.");
    size_t note_count = 0;
    for (size_t i = 0; i < profile->properties.count; i++)
        note_count += strcmp(profile_text(profile, profile->properties.items[i].name), "note") == 0;
    for (size_t i = 0; i < profile->processes.count; i++)
        note_count += profile->processes.items[i].java_reason != 0;
    if (note_count)
        buffer_format(&page->text, " 'asprof-sys info' shows %zu note%s.", note_count,
                      note_count > 1 ? "s" : "");
    if (profile->warnings.count)
        buffer_add_text(&page->text, " Mind the warnings on standard error.");
    print_paragraph(page, 2);
    doubts_add_summary(&page->text, page->report, &page->report->source);
    if (page->text.count) {
        page->text.items[0] = (uint8_t)toupper(page->text.items[0]);
        buffer_add_u8(&page->text, '.');
        print_paragraph(page, 2);
    }
}

static void print_jdk_caveat(struct page *page)
{
    findings_add_jdk_caveat(&page->text, page->findings);
    if (page->text.count) {
        buffer_add_u8(&page->text, '.');
        print_paragraph(page, 0);
    }
}

static void print_next_steps(struct page *page)
{
    const struct report_source *source = &page->report->source;
    buffer_add_text(&page->text, "\nMore: -o flat --reverse, -o top-down, -f flame.html");
    for (size_t i = 0, named = 0; i < source->selection->events.count && named < EVENTS_NAMED;
         i++) {
        if (i != source->event && source->selection->events.items[i].count > 0) {
            buffer_add_text(&page->text, named++ ? ", -e " : "; other events: -e ");
            text_add_printable(&page->text, source->selection->events.items[i].name);
        }
    }
    print_paragraph(page, 0);
}

static void print_findings(FILE *out, const struct findings *findings)
{
    struct page page = {.out = out, .report = findings->report, .findings = findings};
    print_totals(&page);
    print_jdk_caveat(&page);
    print_idle(&page);
    if (findings->active_amount > 0) {
        if (findings->processes.count)
            print_processes(&page);
        print_split(&page);
        print_tags(&page);
        print_waits(&page);
        print_hot_paths(&page);
        print_leaves(&page);
    }
    if (findings->stalls.count)
        episodes_print_brief(&findings->stalls, FINDINGS_STALL_ROWS, out);
    if (findings->active_amount > 0)
        print_trust(&page);
    if (findings->total.count > 0)
        print_next_steps(&page);
    buffer_free(&page.text);
}

static int write_json(const struct report *report, FILE *out, struct error *error)
{
    struct buffer json = {0};
    int result = summary_add_json(&json, report, error);
    fputs(buffer_text(&json), out);
    buffer_free(&json);
    return result;
}

int summary_write(const struct report *report, FILE *out, struct error *error)
{
    if (strcmp(report_event(&report->source)->name, STALLS_EVENT) == 0) {
        struct report shortened = *report;
        shortened.limit = MOST_STALLS;
        return stalls_write(&shortened, out, error);
    }
    if (report->options->json)
        return write_json(report, out, error);
    struct findings findings;
    int result = findings_build(report, &findings, error);
    if (!result)
        print_findings(out, &findings);
    findings_free(&findings);
    return result;
}
