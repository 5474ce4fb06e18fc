#include "symbolizer/report/doubts.h"
#include "symbolizer/report/text_screen.h"
#include "symbolizer/views/stack_groups.h"
#include "symbolizer/views/text_formats.h"

#include <math.h>

enum { DEFAULT_CALLER_DEPTH = 8, LEAVES_NAMED = 3, LEAST_REPEATED_ROWS = 2 };
/* A caller needs this share of the report. For a direct one, this part of its method will do. */
static const double least_caller_percent = 0.5;
static const double least_part_of_method = 0.05;

/* A row that is yet to be printed; a hot method is at depth 0. */
struct row {
    struct stack_group group;
    unsigned depth;
};
typedef VECTOR(struct row) row_list;

struct table {
    const struct report *report;
    struct stack_grouping grouping;
    struct columns columns;
    FILE *out;
    bool folds;
    bool has_one_section;
    unsigned caller_depth;
    /* From a method to the hash of the chain of callers below its last row, or 0. */
    struct hash_map shown_chains;
};

/* Bounds are of a whole method in the whole report, so they go only on a row that is that. */
static void add_doubt(struct buffer *out, const struct table *table, const struct row *row)
{
    const struct report *report = table->report;
    const struct report_options *options = report->options;
    const struct method_doubt *doubt = doubts_find(report->source.doubts, (uint32_t)row->group.key);
    const struct method_doubt *base = doubts_find(report->base.doubts, (uint32_t)row->group.key);
    bool (*applies)(const struct method_doubt *) =
        row->depth ? doubt_is_of_calls : doubt_is_of_own_share;
    if (!applies(doubt) && !applies(base))
        return;
    struct buffer range = {0};
    if (doubt && !row->depth && !report->base.profile && !options->naming.lines &&
        !options->naming.annotate && table->has_one_section)
        doubt_add_range(&range, doubt);
    buffer_format(out, " (approximate%s%s)", range.count ? ": " : "", buffer_text(&range));
    buffer_free(&range);
}

static void print_row(const struct table *table, const struct row *row, bool is_repeated)
{
    size_t used = columns_print_row(table->out, &table->columns, &row->group.figures);
    used += (size_t)fprintf(table->out, "%*s", 2 * (int)row->depth, "");
    struct buffer text = {0};
    add_doubt(&text, table, row);
    buffer_add_text(&text, is_repeated ? " (called as above)" : "");
    bool is_own = frame_roles_of(&table->grouping.fold.roles, (uint32_t)row->group.key).owner ==
                  OWNER_APPLICATION;
    if (table->caller_depth)
        screen_print_name(table->out, table->report, is_own ? STYLE_OWN : STYLE_PLAIN,
                          row->group.name, used + text.count);
    else
        fputs(row->group.name, table->out);
    fputs(buffer_text(&text), table->out);
    fputc('\n', table->out);
    buffer_free(&text);
}

/* Names the hottest of the leaves that an activity stands for. A sleeping thread's says nothing. */
static void print_leaves(const struct table *table, const struct stack_group *activity)
{
    if (activity->figures.states.of[THREAD_SLEEPING] > activity->figures.tally.count / 2)
        return;
    stack_groups leaves = stack_groups_by_leaf(&table->grouping, activity);
    struct buffer text = {0};
    size_t used = columns_print_blank(table->out, &table->columns);
    size_t columns = table->report->screen.columns;
    for (size_t i = 0; i < leaves.count && i < LEAVES_NAMED; i++) {
        size_t length = text.count;
        buffer_format(&text, "%s%s %.2f%%", i ? ", " : "(in ", leaves.items[i].name,
                      leaves.items[i].figures.percent);
        if (i && columns && used + text.count >= columns) {
            text.count = length;
            break;
        }
    }
    buffer_add_u8(&text, ')');
    screen_print_names(table->out, table->report, STYLE_FAINT, buffer_text(&text), used);
    fputc('\n', table->out);
    buffer_free(&text);
    vector_free(&leaves);
}

/* The share below which a caller of `callee` gets no row of its own. */
static double least_percent(const struct table *table, const struct row *callee)
{
    if (table->report->options->minimum_width_percent > 0)
        return table->report->options->minimum_width_percent;
    if (callee->depth > 0)
        return least_caller_percent;
    const struct row_figures *method = &callee->group.figures;
    return fmin(least_caller_percent,
                fmax(method->percent, method->base_percent) * least_part_of_method);
}

static bool is_large(const struct stack_group *group, double least)
{
    return fmax(group->figures.percent, group->figures.base_percent) >= least;
}

/* Pushes the rows below `callee`, last first. A method's small callers are summed in one. */
static void push_callers(const struct table *table, const struct row *callee, row_list *pending)
{
    double least = least_percent(table, callee);
    stack_groups callers = stack_groups_by_next_frame(&table->grouping, &callee->group);
    struct stack_group others = {.name = "(other callers)"};
    size_t kept = 0;
    for (size_t i = 0; i < callers.count; i++) {
        const struct stack_group *caller = &callers.items[i];
        if (!caller->key)
            continue;
        if (is_large(caller, least)) {
            callers.items[kept++] = *caller;
            continue;
        }
        tally_add(&others.figures.tally, caller->figures.tally);
        state_counts_add(&others.figures.states, caller->figures.states);
        others.figures.percent += caller->figures.percent;
        others.figures.base_percent += caller->figures.base_percent;
    }
    if (callee->depth == 0 && others.figures.percent + others.figures.base_percent > 0)
        vector_push(pending, (struct row){others, 1});
    while (kept > 0)
        vector_push(pending, (struct row){callers.items[--kept], callee->depth + 1});
    vector_free(&callers);
}

/* Whether its callers are one chain, and the same as where it last had a row. Only a row of the
 * nearest owner is cut so, since each entry is to reach that code. */
static bool repeats_chain(struct table *table, const struct row *row)
{
    const struct stack_group *group = &row->group;
    uint32_t name = (uint32_t)group->key;
    if (!table->folds || !group->count ||
        frame_roles_of(&table->grouping.fold.roles, name).owner <
            group->readers[0].cursor.nearest_owner)
        return false;
    bool shows_callers = row->depth + LEAST_REPEATED_ROWS <= table->caller_depth &&
                         is_large(group, least_percent(table, row));
    name_path chain = {0};
    uint64_t hash = 0;
    if (shows_callers &&
        stack_group_read_chain(&table->grouping, group, &chain) >= LEAST_REPEATED_ROWS)
        hash = hash_bytes(chain.items, chain.count * sizeof(*chain.items));
    vector_free(&chain);
    uint64_t *shown = hash_map_put(&table->shown_chains, &name, NULL);
    bool is_repeated = hash && hash == *shown && row->depth;
    *shown = hash;
    return is_repeated;
}

static void print_method(struct table *table, const struct stack_group *method)
{
    row_list pending = {0};
    vector_push(&pending, (struct row){*method, 0});
    while (pending.count) {
        struct row row = pending.items[--pending.count];
        bool is_repeated = repeats_chain(table, &row);
        print_row(table, &row, is_repeated);
        if (row.group.is_activity && !row.depth)
            print_leaves(table, &row.group);
        if (row.depth < table->caller_depth && !is_repeated)
            push_callers(table, &row, &pending);
    }
    vector_free(&pending);
}

static bool keeps_threads_apart(const struct report_options *options)
{
    return options->per_thread || options->reverse;
}

static void print_section(struct table *table, const struct stack_group *section)
{
    if (section->key) {
        const struct stack_total *stack = section->readers->stack;
        bool keeps_apart = keeps_threads_apart(table->report->options);
        const uint32_t names[] = {stack->tag, keeps_apart ? stack->process : 0, stack->thread};
        for (size_t i = 0, shown = 0; i < sizeof(names) / sizeof(*names); i++) {
            if (names[i])
                fprintf(table->out, "%c%s", shown++ ? ' ' : '\n',
                        report_name(table->report, names[i]));
        }
        fputs(": ", table->out);
        figure_print_share(table->out, table->report, section->figures.tally,
                           section->figures.percent, table->columns.units);
        fputc('\n', table->out);
    }
    stack_groups methods = stack_groups_by_next_frame(&table->grouping, section);
    size_t limit = table->report->limit;
    size_t shown = limit && limit < methods.count ? limit : methods.count;
    for (size_t i = 0; i < shown && !ferror(table->out); i++) {
        if (i && table->caller_depth)
            fputc('\n', table->out);
        print_method(table, &methods.items[i]);
    }
    if (shown < methods.count)
        fprintf(table->out, "(and %zu more; -o flat=0 shows all)\n", methods.count - shown);
    hash_map_free(&table->shown_chains);
    vector_free(&methods);
}

static void print_sections(struct table *table)
{
    stack_groups sections =
        stack_groups_by_thread(&table->grouping, keeps_threads_apart(table->report->options));
    table->has_one_section = sections.count == 1;
    for (size_t i = 0; i < sections.count; i++) {
        /* Stacks of no known thread need no heading, unless they follow others. */
        if (i && !sections.items[i].key)
            fputs("\n[unknown]:\n", table->out);
        print_section(table, &sections.items[i]);
    }
    vector_free(&sections);
}

int flat_write(const struct report *report, FILE *out, struct error *error)
{
    const struct report_options *options = report->options;
    struct table table = {.report = report,
                          .out = out,
                          .folds = options->reverse && !options->shows_plumbing,
                          .shown_chains = HASH_MAP_OF(uint32_t, uint64_t)};
    int result = stack_grouping_init(&table.grouping, report, table.folds, error);
    if (result)
        return result;
    table.columns =
        columns_make(report, &table.grouping.totals, options->reverse ? UNITS_READABLE : UNITS_RAW);
    if (options->reverse)
        table.caller_depth = options->caller_depth ? options->caller_depth : DEFAULT_CALLER_DEPTH;

    figure_print_heading(out, report, &table.grouping.totals, table.columns.units);
    columns_print_names(out, &table.columns, options->reverse ? "method, and its callers" : "top");
    print_sections(&table);
    stack_grouping_free(&table.grouping);
    return 0;
}
