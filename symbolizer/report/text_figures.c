#include "symbolizer/report/text_figures.h"

#include "symbolizer/base/text.h"
#include "symbolizer/report/doubts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct scale {
    uint64_t size;
    const char *name;
};

/* From large to small, down to 1. */
static const struct scale scales[][4] = {
    [WEIGHT_COUNT] = {{1, "events"}},
    [WEIGHT_NANOSECONDS] = {{NS_PER_SECOND, "s"}, {NS_PER_MS, "ms"}, {NS_PER_US, "us"}, {1, "ns"}},
    [WEIGHT_BYTES] = {{1 << 30, "GiB"}, {1 << 20, "MiB"}, {1 << 10, "KiB"}, {1, "bytes"}},
};

struct figure figure_of_amount(uint64_t amount, enum weight_unit unit)
{
    const struct scale *scale = scales[unit];
    while (scale->size > 1 && amount < scale->size)
        scale++;
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%.*f %s", amount % scale->size ? 2 : 0,
             (double)amount / (double)scale->size, scale->name);
    return figure;
}

struct figure figure_of_weight(uint64_t weight)
{
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%" PRIu64, weight);
    return figure;
}

struct figure figure_of_count(double count)
{
    if (count >= 0 && count < 0x1p63 && count == floor(count))
        return figure_of_weight((uint64_t)count);
    /* Twelve digits in all hide the rounding errors of a long sum. */
    int decimals = count < 1 ? 12 : 11 - (int)fmin(log10(count), 10);
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%.*f", decimals, count);
    size_t length = strlen(figure.text);
    while (length > 1 && figure.text[length - 1] == '0')
        length--;
    figure.text[length - (figure.text[length - 1] == '.')] = '\0';
    return figure;
}

const char *figure_unit_name(enum weight_unit unit)
{
    return unit == WEIGHT_NANOSECONDS ? "ns" : unit == WEIGHT_BYTES ? "bytes" : "events";
}

bool figure_ranks_by_weight(const struct report *report, const struct stack_totals *totals)
{
    if (report->options->measure != MEASURE_DEFAULT)
        return report->options->measure == MEASURE_TOTAL;
    return totals->shows_weight || !report_lacks_weights(report);
}

double figure_percent(struct tally part, struct tally total, bool by_weight)
{
    if (by_weight)
        return total.weight ? 100 * (double)part.weight / (double)total.weight : 0;
    return total.count > 0 ? 100 * part.count / total.count : 0;
}

double figure_effective_count(struct tally total, double squares, bool by_weight)
{
    return by_weight && squares > 0 ? (double)total.weight * (double)total.weight / squares
                                    : total.count;
}

static void print_weight(FILE *out, uint64_t weight, enum weight_unit unit, enum figure_units units)
{
    if (units == UNITS_READABLE)
        fputs(figure_of_amount(weight, unit).text, out);
    else
        fprintf(out, "%" PRIu64 " %s", weight, figure_unit_name(unit));
}

static void print_samples(FILE *out, double count)
{
    fprintf(out, "%s sample%s", figure_of_count(count).text, count == 1 ? "" : "s");
}

void figure_print_share(FILE *out, const struct report *report, struct tally part, double percent,
                        enum figure_units units)
{
    print_weight(out, part.weight, report_event(&report->source)->unit, units);
    fprintf(out, " (%.2f%%), ", percent);
    print_samples(out, part.count);
}

static void print_text(FILE *out, const char *text)
{
    struct buffer printable = {0};
    text_add_printable(&printable, text);
    fputs(buffer_text(&printable), out);
    buffer_free(&printable);
}

static void print_total(FILE *out, const struct report *report, const struct report_source *source,
                        struct tally total, enum figure_units units)
{
    const struct selection_event *event = report_event(source);
    print_text(out, event->title);
    fputs(": ", out);
    print_samples(out, total.count);
    if (event->count < event->unfiltered_count)
        fprintf(out, " of %s", figure_of_count(event->unfiltered_count).text);
    if (total.weight && event->unit != WEIGHT_COUNT) {
        fputs(", ", out);
        print_weight(out, total.weight, event->unit, units);
    }
    uint64_t duration_ns = source->selection->end_ns - source->selection->start_ns;
    if (duration_ns)
        fprintf(out, ", over %.2f s", (double)duration_ns / (double)NS_PER_SECOND);
    struct buffer doubts = {0};
    doubts_add_summary(&doubts, report, source);
    if (doubts.count)
        fprintf(out, "; %s", buffer_text(&doubts));
    buffer_free(&doubts);
    fputc('\n', out);
}

void figure_print_heading(FILE *out, const struct report *report, const struct stack_totals *totals,
                          enum figure_units units)
{
    if (report->options->title) {
        print_text(out, report->options->title);
        fputc('\n', out);
    }
    fputs("Event ", out);
    print_total(out, report, &report->source, totals->total, units);
    if (report->base.profile) {
        fputs("Base  ", out);
        print_total(out, report, &report->base, totals->base_total, units);
    }
    fputc('\n', out);
}
