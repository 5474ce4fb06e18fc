#include "symbolizer/views/columns.h"

#include "symbolizer/base/buffer.h"
#include "symbolizer/report/text_screen.h"

#include <string.h>
#include <sys/param.h>

#define BASE_NAMES "   base    change  "
#define STATE_NAMES "running  runnable  sleeping  "
enum { PERCENT_WIDTH = 7, GAP_WIDTH = 2, READABLE_WIDTH = 11, LEAST_WIDE_COLUMNS = 100 };

static struct figure show_weight(const struct columns *columns, uint64_t weight)
{
    enum weight_unit unit = report_event(&columns->report->source)->unit;
    return columns->units == UNITS_READABLE && unit != WEIGHT_COUNT ? figure_of_amount(weight, unit)
                                                                    : figure_of_weight(weight);
}

struct columns columns_make(const struct report *report, const struct stack_totals *totals,
                            enum figure_units units)
{
    struct columns columns = {.report = report, .units = units};
    int weight_length = (int)strlen(show_weight(&columns, totals->total.weight).text);
    if (units == UNITS_RAW)
        columns.weight_width = GAP_WIDTH + MAX(weight_length, 10);
    else if (totals->total.weight)
        columns.weight_width = MAX(weight_length, READABLE_WIDTH);
    columns.count_width = MAX((int)strlen(figure_of_count(totals->total.count).text), 7);
    columns.has_states = units == UNITS_READABLE && totals->states.count;
    columns.is_narrow = units == UNITS_READABLE && report->screen.columns &&
                        report->screen.columns < LEAST_WIDE_COLUMNS;
    if (columns.is_narrow)
        columns.count_width = 0;
    if (columns.is_narrow && (columns.has_states || report->base.profile))
        columns.weight_width = 0;
    return columns;
}

void columns_print_names(FILE *out, const struct columns *columns, const char *last)
{
    const struct report *report = columns->report;
    enum weight_unit unit = report_event(&report->source)->unit;
    bool is_time = columns->units == UNITS_READABLE && unit == WEIGHT_NANOSECONDS;
    struct buffer names = {0};
    if (columns->weight_width)
        buffer_format(&names, "%*s  ", columns->weight_width,
                      is_time ? "time" : figure_unit_name(unit));
    buffer_add_text(&names, "percent  ");
    if (columns->count_width)
        buffer_format(&names, "%*s  ", columns->count_width, "samples");
    buffer_format(&names, "%s%s%s", report->base.profile ? BASE_NAMES : "",
                  columns->has_states ? STATE_NAMES : "", last);
    screen_print(out, report, columns->units == UNITS_RAW ? STYLE_PLAIN : STYLE_HEADING, "%s",
                 buffer_text(&names));
    fputc('\n', out);
    buffer_free(&names);
    static const char dashes[] = "------------------------------------------------";
    if (columns->units == UNITS_RAW)
        fprintf(out, "  %.*s  -------  %.*s  %s---\n", columns->weight_width - GAP_WIDTH, dashes,
                columns->count_width, dashes, report->base.profile ? "-------  --------  " : "");
}

static size_t width_of(const struct columns *columns)
{
    return (size_t)(columns->weight_width ? columns->weight_width + GAP_WIDTH : 0) + PERCENT_WIDTH +
           GAP_WIDTH + (columns->count_width ? columns->count_width + GAP_WIDTH : 0) +
           (columns->report->base.profile ? strlen(BASE_NAMES) : 0) +
           (columns->has_states ? strlen(STATE_NAMES) : 0);
}

static void print_states(FILE *out, const struct row_figures *row)
{
    for (enum thread_state state = THREAD_RUNNING; state <= THREAD_SLEEPING; state++) {
        int width = (int)strlen(state == THREAD_RUNNING ? "running" : "runnable");
        if (row->states.of[state] > 0)
            fprintf(out, "%*.0f%%  ", width - 1, 100 * row->states.of[state] / row->tally.count);
        else
            fprintf(out, "%*s  ", width, "-");
    }
}

size_t columns_print_row(FILE *out, const struct columns *columns, const struct row_figures *row)
{
    if (columns->weight_width)
        fprintf(out, "%*s  ", columns->weight_width, show_weight(columns, row->tally.weight).text);
    screen_print(out, columns->report,
                 columns->units == UNITS_RAW ? STYLE_PLAIN : screen_style_of_share(row->percent),
                 "%6.2f%%", row->percent);
    fputs("  ", out);
    if (columns->count_width)
        fprintf(out, "%*s  ", columns->count_width, figure_of_count(row->tally.count).text);
    if (columns->report->base.profile)
        fprintf(out, "%6.2f%%  %+7.2f%%  ", row->base_percent, row->percent - row->base_percent);
    if (columns->has_states)
        print_states(out, row);
    return width_of(columns);
}

size_t columns_print_blank(FILE *out, const struct columns *columns)
{
    fprintf(out, "%*s", (int)width_of(columns), "");
    return width_of(columns);
}
