#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/report/text_figures.h"
#include "symbolizer/report/text_screen.h"
#include "symbolizer/views/overview.h"
#include "symbolizer/views/stalls/episodes.h"

#include <string.h>
#include <sys/param.h>

enum { MOST_CULPRITS = 8, CLOCK_START = sizeof("2025-03-01T") - 1, CLOCK_LENGTH = 12 };

static struct figure figure_of_time(uint64_t ns)
{
    return figure_of_amount(ns, WEIGHT_NANOSECONDS);
}

static int cause_width(const struct episodes *episodes)
{
    size_t widest = strlen("cause");
    for (size_t i = 0; i < episodes->by_cause.count; i++) {
        uint32_t cause = episodes->by_cause.items[i].longest.parts.cause;
        widest = MAX(widest, strlen(report_name(episodes->report, cause)));
    }
    return (int)widest;
}

static void print_story(const struct episodes *episodes, const struct episode *episode,
                        const struct stall_total *total, FILE *out, int used)
{
    struct buffer story = {0};
    episodes_add_story(episodes, episode, total, &story);
    screen_print_names(out, episodes->report, STYLE_PLAIN, buffer_text(&story), (size_t)used);
    fputc('\n', out);
    buffer_free(&story);
}

static void print_totals(const struct episodes *episodes, FILE *out)
{
    const struct report *report = episodes->report;
    struct buffer causes = {0};
    for (size_t i = 0; i < episodes->by_cause.count; i++) {
        const struct stall_total *total = &episodes->by_cause.items[i];
        buffer_format(&causes, "%s%s %s (%.0f)",
                      i ? ", " : "By cause: ", report_name(report, total->longest.parts.cause),
                      figure_of_time(total->duration_ns).text, total->count);
    }
    screen_print_paragraph(out, report, 0, buffer_text(&causes));
    buffer_free(&causes);

    screen_print(out, report, STYLE_HEADING, "\nWhere most time was lost");
    screen_print(out, report, STYLE_FAINT, "\n%10s %6s %10s  cause", "total", "count", "longest");
    fputc('\n', out);
    for (size_t i = 0; i < episodes->by_culprit.count && i < MOST_CULPRITS; i++) {
        const struct stall_total *total = &episodes->by_culprit.items[i];
        int used = fprintf(out, "%10s %6.0f %10s  %-*s  ", figure_of_time(total->duration_ns).text,
                           total->count, figure_of_time(total->longest.duration_ns).text,
                           cause_width(episodes), report_name(report, total->longest.parts.cause));
        print_story(episodes, &total->longest, total, out, used);
    }
}

static void print_longest(const struct episodes *episodes, FILE *out)
{
    const struct profile *profile = episodes->source.profile;
    screen_print(out, episodes->report, STYLE_HEADING, "\nThe longest, with their start in UTC");
    fputc('\n', out);
    struct buffer time = {0}, thread = {0};
    for (size_t i = 0; i < episodes->longest.count && !ferror(out); i++) {
        const struct episode *episode = &episodes->longest.items[i];
        time.count = thread.count = 0;
        overview_add_time(&time, episode->time_ns);
        text_add_printable(&thread,
                           profile_text(profile, profile->threads.items[episode->thread].name));
        int used = fprintf(
            out, "  %.*s %10s  %-*s  %-15s ", CLOCK_LENGTH, buffer_text(&time) + CLOCK_START,
            figure_of_time(episode->duration_ns).text, cause_width(episodes),
            report_name(episodes->report, episode->parts.cause), buffer_text(&thread));
        print_story(episodes, episode, NULL, out, used);
    }
    buffer_free(&time);
    buffer_free(&thread);
    if (episodes->longest.count < episodes->count)
        fprintf(out, "(and %zu more; -o stalls=0 shows all, and --json their stacks)\n",
                episodes->count - episodes->longest.count);
}

void episodes_print_brief(const struct episodes *episodes, size_t most_rows, FILE *out)
{
    const struct report *report = episodes->report;
    const struct selection_event *event = report_event(&episodes->source);
    screen_print(out, report, STYLE_HEADING,
                 "\nStalls: %.0f, and %s of threads' time; see -o stalls", event->count,
                 figure_of_time(event->weight).text);
    fputc('\n', out);
    for (size_t i = 0; i < episodes->by_culprit.count && i < most_rows; i++) {
        const struct stall_total *total = &episodes->by_culprit.items[i];
        int used = fprintf(out, "%11s  %s (%.0f)  ", figure_of_time(total->duration_ns).text,
                           report_name(report, total->longest.parts.cause), total->count);
        print_story(episodes, &total->longest, total, out, used);
    }
}

void episodes_print_text(const struct episodes *episodes, FILE *out)
{
    const struct selection *selection = episodes->source.selection;
    const struct selection_event *event = report_event(&episodes->source);
    screen_print(out, episodes->report, STYLE_HEADING, "%.0f stall%s", event->count,
                 event->count == 1 ? "" : "s");
    if (event->interval)
        screen_print(out, episodes->report, STYLE_HEADING, " of %s or more",
                     figure_of_time(event->interval).text);
    screen_print(out, episodes->report, STYLE_HEADING, " in %s",
                 figure_of_time(selection->end_ns - selection->start_ns).text);
    if (event->caveat) {
        struct buffer caveat = {0};
        text_add_printable(&caveat, event->caveat);
        fprintf(out, " (%s)", buffer_text(&caveat));
        buffer_free(&caveat);
    }
    fputc('\n', out);
    if (episodes->lost_count > 0)
        fprintf(out, "Lost, and not listed: %.0f; 'asprof-sys info' says why.\n",
                episodes->lost_count);
    if (!episodes->count)
        return;
    print_totals(episodes, out);
    print_longest(episodes, out);
}
