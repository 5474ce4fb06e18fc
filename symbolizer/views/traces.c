#include "symbolizer/report/text_figures.h"
#include "symbolizer/views/text_formats.h"

struct ranked_stack {
    double percent;
    const struct stack_total *stack;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct ranked_stack *first = left;
    const struct ranked_stack *second = right;
    if (first->percent != second->percent)
        return first->percent < second->percent ? 1 : -1;
    return (first->stack > second->stack) - (first->stack < second->stack);
}

int traces_write(const struct report *report, FILE *out, struct error *error)
{
    struct stack_totals totals;
    int result = stack_totals_build(report, MARKS_AT_END, &totals, error);
    if (result)
        return result;
    bool by_weight = figure_ranks_by_weight(report, &totals);
    VECTOR(struct ranked_stack) ranking = {0};
    for (size_t i = 0; i < totals.stacks.count; i++) {
        const struct stack_total *stack = &totals.stacks.items[i];
        double percent = figure_percent(stack->tally, totals.total, by_weight);
        vector_push(&ranking, (struct ranked_stack){percent, stack});
    }
    vector_sort(&ranking, heaviest_first);

    figure_print_heading(out, report, &totals, UNITS_RAW);
    size_t shown = report->limit && report->limit < ranking.count ? report->limit : ranking.count;
    name_path path = {0};
    for (size_t i = 0; i < shown && !ferror(out); i++) {
        fputs("--- ", out);
        figure_print_share(out, report, ranking.items[i].stack->tally, ranking.items[i].percent,
                           UNITS_RAW);
        fputc('\n', out);
        stack_totals_path(&totals, ranking.items[i].stack, false, &path);
        for (size_t depth = 0; depth < path.count; depth++)
            fprintf(out, "  [%2zu] %s\n", depth,
                    report_name(report, path.items[path.count - 1 - depth]));
        fputc('\n', out);
    }
    if (shown < ranking.count)
        fprintf(out, "(and %zu more; -o traces=0 shows all)\n", ranking.count - shown);
    vector_free(&path);
    vector_free(&ranking);
    stack_totals_free(&totals);
    return 0;
}
