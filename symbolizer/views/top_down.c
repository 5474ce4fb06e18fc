#include "symbolizer/report/doubts.h"
#include "symbolizer/report/frame_roles.h"
#include "symbolizer/report/heavy_tree.h"
#include "symbolizer/report/text_screen.h"
#include "symbolizer/views/columns.h"
#include "symbolizer/views/text_formats.h"

#include <string.h>
#include <sys/param.h>

enum {
    LEAST_FOLDED_FRAMES = 2,
    /* Deeper levels are indented by one column, not two. */
    WIDE_LEVELS = 12,
};
static const double default_least_percent = 0.5;
/* A frame only passes its samples on if one callee has this part of them. */
static const double passed_part = 0.85;

struct row {
    uint32_t node;
    unsigned depth;
    /* Not 0 if the row stands for that many frames, from `node` down. */
    unsigned folded_count;
    double percent;
    size_t place;
};
typedef VECTOR(struct row) row_list;

struct table {
    const struct report *report;
    struct stack_totals totals;
    bool by_weight;
    heavy_tree tree;
    double least_percent;
    frame_roles roles;
};

static bool is_plumbing(const struct table *table, uint32_t node)
{
    enum code_owner owner = frame_roles_of(&table->roles, table->tree.items[node].name).owner;
    return owner != OWNER_NONE && owner != OWNER_APPLICATION;
}

/* `node`, or 0 if it is too light for a row. Its later siblings are then too. */
static uint32_t if_heavy(const struct table *table, uint32_t node)
{
    return table->tree.items[node].percent >= table->least_percent ? node : 0;
}

/* The one callee with a row, if both are plumbing and it has nearly all. Otherwise 0. */
static uint32_t passes_to(const struct table *table, uint32_t node)
{
    const struct heavy_node *nodes = table->tree.items;
    uint32_t child = if_heavy(table, nodes[node].first_child);
    bool passes = is_plumbing(table, node) && is_plumbing(table, child) &&
                  !if_heavy(table, nodes[child].next_sibling) &&
                  nodes[child].percent >= passed_part * nodes[node].percent;
    return passes && !table->report->options->shows_plumbing ? child : 0;
}

/* In preorder. The first and the last frame of a run of plumbing keep their rows. */
static row_list list_rows(const struct table *table)
{
    const struct heavy_node *nodes = table->tree.items;
    row_list pending = {0}, rows = {0};
    vector_push(&pending, (struct row){.node = nodes[0].first_child});
    while (pending.count) {
        struct row row = pending.items[--pending.count];
        if (!if_heavy(table, row.node))
            continue;
        vector_push(&rows,
                    (struct row){row.node, row.depth, 0, nodes[row.node].percent, rows.count});
        vector_push(&pending, (struct row){nodes[row.node].next_sibling, .depth = row.depth});
        uint32_t first = nodes[row.node].first_child, last = first;
        unsigned count = 0;
        for (; passes_to(table, row.node) && passes_to(table, last); count++)
            last = passes_to(table, last);
        bool folds = count >= LEAST_FOLDED_FRAMES;
        if (folds)
            vector_push(&rows,
                        (struct row){first, ++row.depth, count, nodes[first].percent, rows.count});
        vector_push(&pending, (struct row){folds ? last : first, .depth = row.depth + 1});
    }
    vector_free(&pending);
    return rows;
}

static int by_place(const void *left, const void *right)
{
    return ((const struct row *)left)->place < ((const struct row *)right)->place ? -1 : 1;
}

/* A caller comes before its callees, so the first rows always make a tree. */
static int heaviest_first(const void *left, const void *right)
{
    double first = ((const struct row *)left)->percent;
    double second = ((const struct row *)right)->percent;
    return first == second ? by_place(left, right) : first < second ? 1 : -1;
}

/* Light branches go first, which lets more of the plumbing fold. */
static void cut_rows(struct table *table, row_list *rows, size_t limit)
{
    for (;;) {
        table->least_percent *= 1.1;
        row_list fewer = list_rows(table);
        bool has_enough = fewer.count >= limit;
        vector_free(has_enough ? rows : &fewer);
        if (!has_enough)
            break;
        *rows = fewer;
    }
    vector_sort(rows, heaviest_first);
    rows->count = limit;
    vector_sort(rows, by_place);
}

static void print_row(FILE *out, const struct table *table, const struct columns *columns,
                      const struct row *row)
{
    const struct report *report = table->report;
    const struct heavy_node *node = &table->tree.items[row->node];
    size_t used = columns_print_row(
        out, columns, &(struct row_figures){node->total, node->percent, .states = node->states});
    if (node->self.count > 0 && !row->folded_count)
        used += (size_t)fprintf(out, "%6.2f%%  ",
                                figure_percent(node->self, table->totals.total, table->by_weight));
    else
        used += (size_t)fprintf(out, "%9s", "");
    used += (size_t)fprintf(
        out, "%*s", (int)(row->depth + MIN(row->depth, columns->is_narrow ? 0 : WIDE_LEVELS)), "");

    if (row->folded_count) {
        screen_print(out, report, STYLE_FAINT, "(%u frames)", row->folded_count);
    } else {
        const char *mark = doubts_mark_name(report, node->name) != node->name ? DOUBT_MARK : "";
        bool is_own = frame_roles_of(&table->roles, node->name).owner == OWNER_APPLICATION;
        screen_print_name(out, report, is_own ? STYLE_OWN : STYLE_PLAIN,
                          report_name(report, node->name), used + strlen(mark));
        fputs(mark, out);
    }
    fputc('\n', out);
}

int top_down_write(const struct report *report, FILE *out, struct error *error)
{
    struct table table = {.report = report};
    int result = stack_totals_build(report, MARKS_NONE, &table.totals, error);
    if (result)
        return result;
    table.by_weight = figure_ranks_by_weight(report, &table.totals);
    double asked_percent = report->options->minimum_width_percent;
    table.least_percent = asked_percent > 0 ? asked_percent : default_least_percent;
    heavy_tree_build(&table.totals, table.by_weight, table.least_percent, &table.tree);
    frame_roles_build(report, &table.roles);
    row_list rows = list_rows(&table);
    bool is_cut = report->limit && report->limit < rows.count;
    if (is_cut)
        cut_rows(&table, &rows, report->limit);

    struct columns columns = columns_make(report, &table.totals, UNITS_READABLE);
    figure_print_heading(out, report, &table.totals, UNITS_READABLE);
    columns_print_names(out, &columns, "   self  method, and its callees");
    for (size_t i = 0; i < rows.count && !ferror(out); i++)
        print_row(out, &table, &columns, &rows.items[i]);
    if (is_cut)
        fputs("(and more; -o top-down=0 shows all)\n", out);
    vector_free(&rows);
    vector_free(&table.roles);
    vector_free(&table.tree);
    stack_totals_free(&table.totals);
    return 0;
}
