/* Each share is a binomial estimate. A growth counts if two runs of one program would show one as
 * large, in any of the shares that are tested, less than once in a hundred times. */
#include "symbolizer/report/growth.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/report/text_figures.h"

#include <errno.h>
#include <math.h>
#include <string.h>

static const double false_alarm_chance = 0.01;

enum { SELF, TOTAL, SHARE_KINDS };

struct method_sums {
    struct tally now[SHARE_KINDS];
    struct tally base[SHARE_KINDS];
    /* One more than the index of the last stack that held it. */
    size_t last_stack;
};

/* One side may have lost more samples or callers than the other, which is no change of a method. */
static void drop_flawed_stacks(const struct report *report, struct stack_totals *totals)
{
    size_t kept = 0;
    totals->total = totals->base_total = (struct tally){0};
    for (size_t i = 0; i < totals->stacks.count; i++) {
        struct stack_total stack = totals->stacks.items[i];
        struct stack_step step = {.caller = stack.node};
        while (step.caller)
            step = stack_tree_step(totals->tree, step.caller);
        const char *root = report_name(report, step.label);
        if (strcmp(root, MARKER_LOST) == 0 || text_starts_with(root, MARKER_INCOMPLETE_PREFIX))
            continue;
        tally_add(&totals->total, stack.tally);
        tally_add(&totals->base_total, stack.base);
        totals->stacks.items[kept++] = stack;
    }
    totals->stacks.count = kept;
}

static struct method_sums *sum_methods(const struct stack_totals *totals, size_t name_count)
{
    struct method_sums *sums = memory_zeroed(name_count, sizeof(*sums));
    for (size_t i = 0; i < totals->stacks.count; i++) {
        const struct stack_total *stack = &totals->stacks.items[i];
        int first_kind = SELF;
        for (struct stack_step step = {.caller = stack->node}; step.caller; first_kind = TOTAL) {
            step = stack_tree_step(totals->tree, step.caller);
            struct method_sums *method = &sums[step.label];
            for (int kind = first_kind; kind <= TOTAL && method->last_stack != i + 1; kind++) {
                tally_add(&method->now[kind], stack->tally);
                tally_add(&method->base[kind], stack->base);
            }
            method->last_stack = i + 1;
        }
    }
    return sums;
}

/* How many standard deviations chance exceeds that rarely, with this many tests. */
static double find_deviations(size_t test_count)
{
    double deviations = 0;
    while (erfc(deviations / M_SQRT2) / 2 * (double)test_count > false_alarm_chance)
        deviations += 0.01;
    return deviations;
}

static int most_grown_first(const void *left, const void *right)
{
    const struct grown_method *first = left, *second = right;
    double difference =
        round(second->percent - second->base_percent) - round(first->percent - first->base_percent);
    if (difference == 0)
        difference = second->is_self - first->is_self;
    if (difference == 0)
        difference = first->percent - second->percent;
    return difference != 0 ? (difference > 0 ? 1 : -1) : (first->name > second->name ? 1 : -1);
}

/* Lists every share above `points`, as only those can have grown by that much. */
static void list_shares(const struct report *report, const struct stack_totals *totals,
                        bool by_weight, double points, struct growth *growth)
{
    size_t name_count = string_table_count(report->names);
    struct method_sums *sums = sum_methods(totals, name_count);
    for (uint32_t name = 0; name < name_count; name++) {
        for (int kind = SELF; kind <= TOTAL; kind++) {
            struct grown_method method = {
                name, kind == SELF,
                figure_percent(sums[name].base[kind], totals->base_total, by_weight),
                figure_percent(sums[name].now[kind], totals->total, by_weight)};
            if (method.percent > points)
                vector_push(&growth->methods, method);
        }
    }
    free(sums);
}

static void keep_grown(struct growth *growth, double points, double count, double base_count)
{
    double spread = find_deviations(growth->methods.count ?: 1) * sqrt(1 / count + 1 / base_count);
    growth->noise_points = 50 * spread;
    size_t kept = 0;
    for (size_t i = 0; i < growth->methods.count; i++) {
        struct grown_method method = growth->methods.items[i];
        double pooled =
            (method.percent * count + method.base_percent * base_count) / (count + base_count);
        double noise_points = spread * sqrt(fmax(pooled * (100 - pooled), 0));
        bool is_listed = kept && growth->methods.items[kept - 1].name == method.name;
        if (method.percent - method.base_percent > fmax(points, noise_points) && !is_listed)
            growth->methods.items[kept++] = method;
    }
    growth->methods.count = kept;
    vector_sort(&growth->methods, most_grown_first);
}

int growth_find(const struct report *report, double points, struct growth *growth,
                struct error *error)
{
    *growth = (struct growth){0};
    struct stack_totals totals;
    int result = stack_totals_build(report, MARKS_NONE, &totals, error);
    if (result)
        return result;
    bool by_weight = figure_ranks_by_weight(report, &totals);
    struct tally all = totals.total, base_all = totals.base_total;
    drop_flawed_stacks(report, &totals);
    if (totals.total.count > 0 && totals.base_total.count > 0) {
        list_shares(report, &totals, by_weight, points, growth);
        keep_grown(growth, points,
                   figure_effective_count(all, totals.squares, by_weight) * totals.total.count /
                       all.count,
                   figure_effective_count(base_all, totals.base_squares, by_weight) *
                       totals.base_total.count / base_all.count);
    } else {
        result = error_set(error, -ENODATA,
                           "--fail-above needs whole stacks on both sides, and the %s has none",
                           totals.base_total.count > 0 ? "input" : "base");
    }
    stack_totals_free(&totals);
    return result;
}
