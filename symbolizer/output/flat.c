/* The table is made by grouping one array of stacks again and again: by process and thread, then by
 * leaf, then by each caller in turn. So no reversed tree is ever held in memory. */
#include "symbolizer/output/text_figures.h"
#include "symbolizer/output/text_formats.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_CALLER_DEPTH = 8 };
/* A caller needs this share of the report. For a direct one, this part of its method will do. */
static const double least_caller_percent = 0.5;
static const double least_part_of_method = 0.05;

/* A stack, read from its leaf as far as `node`. */
struct walk {
    const struct stack_total *stack;
    uint32_t node;
    /* What it is being grouped by. */
    uint64_t key;
};

/* Neighbouring walks with one key. */
struct group {
    struct walk *walks;
    size_t count;
    uint64_t key;
    const char *name;
    struct tally tally;
    struct tally base;
    double percent;
    double base_percent;
};
typedef VECTOR(struct group) group_list;

/* A row that is yet to be printed; a hot method is at depth 0. */
struct row {
    struct group group;
    unsigned depth;
};
typedef VECTOR(struct row) row_list;

struct table {
    const struct report *report;
    struct stack_totals totals;
    FILE *out;
    bool by_weight;
    int weight_width;
    int count_width;
    unsigned caller_depth;
};

static int by_key(const void *left, const void *right)
{
    uint64_t first = ((const struct walk *)left)->key;
    uint64_t second = ((const struct walk *)right)->key;
    return (first > second) - (first < second);
}

/* Without a base, the change is the share itself. */
static int most_changed_first(const void *left, const void *right)
{
    const struct group *first = left;
    const struct group *second = right;
    double first_change = fabs(first->percent - first->base_percent);
    double second_change = fabs(second->percent - second->base_percent);
    if (first_change != second_change)
        return first_change < second_change ? 1 : -1;
    if (first->percent != second->percent)
        return first->percent < second->percent ? 1 : -1;
    int order = strcmp(first->name, second->name);
    return order ? order : by_key(first->walks, second->walks);
}

/* The low half of a key is the name that breaks ties. */
static group_list group_by_key(const struct table *table, struct walk *walks, size_t count)
{
    group_list groups = {0};
    if (count > 1)
        qsort(walks, count, sizeof(*walks), by_key);
    for (size_t start = 0, end = 0; start < count; start = end) {
        struct group group = {.walks = &walks[start], .key = walks[start].key};
        for (; end < count && walks[end].key == group.key; end++) {
            tally_add(&group.tally, walks[end].stack->tally);
            tally_add(&group.base, walks[end].stack->base);
        }
        group.count = end - start;
        group.name = report_name(table->report, (uint32_t)group.key);
        group.percent = figure_percent(group.tally, table->totals.total, table->by_weight);
        group.base_percent = figure_percent(group.base, table->totals.base_total, table->by_weight);
        vector_push(&groups, group);
    }
    vector_sort(&groups, most_changed_first);
    return groups;
}

/* Takes the next frame off each walk. Those that have reached their root get the key 0. */
static group_list group_by_next_frame(const struct table *table, const struct group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct stack_node *node = &table->totals.nodes.items[group->walks[i].node];
        group->walks[i].key = node->name;
        group->walks[i].node = node->parent;
    }
    return group_by_key(table, group->walks, group->count);
}

static void print_column_names(const struct table *table)
{
    static const char dashes[] = "------------------------------------------------";
    bool has_base = table->report->base.profile;
    fprintf(table->out, "%*s  percent  %*s  %stop\n", table->weight_width,
            figure_unit_name(report_event(&table->report->source)->unit), table->count_width,
            "samples", has_base ? "   base    change  " : "");
    fprintf(table->out, "  %.*s  -------  %.*s  %s---\n", table->weight_width - 2, dashes,
            table->count_width, dashes, has_base ? "-------  --------  " : "");
}

static void print_row(const struct table *table, const struct row *row)
{
    const struct group *group = &row->group;
    fprintf(table->out, "%*s  %6.2f%%  %*s  ", table->weight_width,
            figure_of_weight(group->tally.weight).text, group->percent, table->count_width,
            figure_of_count(group->tally.count).text);
    if (table->report->base.profile)
        fprintf(table->out, "%6.2f%%  %+7.2f%%  ", group->base_percent,
                group->percent - group->base_percent);
    fprintf(table->out, "%*s%s\n", 2 * (int)row->depth, "", group->name);
}

/* The share below which a caller of `callee` gets no row of its own. */
static double least_percent(const struct table *table, const struct row *callee)
{
    if (table->report->options->minimum_width_percent > 0)
        return table->report->options->minimum_width_percent;
    if (callee->depth > 0)
        return least_caller_percent;
    double method_percent = fmax(callee->group.percent, callee->group.base_percent);
    return fmin(least_caller_percent, method_percent * least_part_of_method);
}

/* Pushes the rows below `callee`, last first. A method's small callers are summed in one. */
static void push_callers(const struct table *table, const struct row *callee, row_list *pending)
{
    double least = least_percent(table, callee);
    group_list callers = group_by_next_frame(table, &callee->group);
    struct group others = {.name = "(other callers)"};
    size_t kept = 0;
    for (size_t i = 0; i < callers.count; i++) {
        const struct group *caller = &callers.items[i];
        if (!caller->key)
            continue;
        if (fmax(caller->percent, caller->base_percent) >= least) {
            callers.items[kept++] = *caller;
            continue;
        }
        tally_add(&others.tally, caller->tally);
        others.percent += caller->percent;
        others.base_percent += caller->base_percent;
    }
    if (callee->depth == 0 && others.percent + others.base_percent > 0)
        vector_push(pending, (struct row){others, 1});
    while (kept > 0)
        vector_push(pending, (struct row){callers.items[--kept], callee->depth + 1});
    vector_free(&callers);
}

static void print_method(const struct table *table, const struct group *method)
{
    row_list pending = {0};
    vector_push(&pending, (struct row){*method, 0});
    while (pending.count) {
        struct row row = pending.items[--pending.count];
        print_row(table, &row);
        if (row.depth < table->caller_depth)
            push_callers(table, &row, &pending);
    }
    vector_free(&pending);
}

static void print_section(const struct table *table, const struct group *section)
{
    if (section->key) {
        const char *process = report_name(table->report, (uint32_t)(section->key >> 32));
        fprintf(table->out, "\n%s%s%s: ", process, *process && *section->name ? " " : "",
                section->name);
        figure_print_share(table->out, table->report, section->tally, section->percent);
        fputc('\n', table->out);
    }
    group_list methods = group_by_next_frame(table, section);
    size_t limit = table->report->limit;
    size_t shown = limit && limit < methods.count ? limit : methods.count;
    for (size_t i = 0; i < shown && !ferror(table->out); i++) {
        if (i && table->caller_depth)
            fputc('\n', table->out);
        print_method(table, &methods.items[i]);
    }
    if (shown < methods.count)
        fprintf(table->out, "(and %zu more; -o flat=0 shows all)\n", methods.count - shown);
    vector_free(&methods);
}

static void print_sections(const struct table *table)
{
    const struct report_options *options = table->report->options;
    VECTOR(struct walk) walks = {0};
    for (size_t i = 0; i < table->totals.stacks.count; i++) {
        const struct stack_total *stack = &table->totals.stacks.items[i];
        struct walk walk = {.stack = stack, .node = stack->node};
        if (options->per_thread || options->reverse)
            walk.key = (uint64_t)stack->process << 32 | stack->thread;
        vector_push(&walks, walk);
    }
    group_list sections = group_by_key(table, walks.items, walks.count);
    for (size_t i = 0; i < sections.count; i++) {
        /* Stacks of no known thread need no heading, unless they follow others. */
        if (i && !sections.items[i].key)
            fputs("\n[unknown]:\n", table->out);
        print_section(table, &sections.items[i]);
    }
    vector_free(&sections);
    vector_free(&walks);
}

static int column_width(struct figure widest, int least)
{
    int length = (int)strlen(widest.text);
    return length > least ? length : least;
}

int flat_write(const struct report *report, FILE *out, struct error *error)
{
    const struct report_options *options = report->options;
    struct table table = {.report = report, .out = out};
    int result = stack_totals_build(report, &table.totals, error);
    if (result)
        return result;
    table.by_weight = figure_ranks_by_weight(report, &table.totals);
    table.weight_width = 2 + column_width(figure_of_weight(table.totals.total.weight), 10);
    table.count_width = column_width(figure_of_count(table.totals.total.count), 7);
    if (options->reverse)
        table.caller_depth = options->caller_depth ? options->caller_depth : DEFAULT_CALLER_DEPTH;

    figure_print_heading(out, report, &table.totals);
    print_column_names(&table);
    print_sections(&table);
    stack_totals_free(&table.totals);
    return 0;
}
