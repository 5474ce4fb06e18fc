/* With the paths sorted by their names, the paths through a box are a run of neighbours. */
#include "symbolizer/views/viewer/flame_layout.h"

#include "symbolizer/base/memory.h"

#include <string.h>

/* Steps of the table's tree with consecutive numbers, in the order of drawing. The tree leads only
 * towards the root, so a path is kept as a few of these. */
struct span {
    uint32_t first;
    uint32_t length;
};

/* How far a path has been read. */
struct position {
    uint32_t depth;
    uint32_t span;
    uint32_t offset;
};

struct path {
    /* The names of the process and the thread, where they are shown. */
    uint32_t groups[3];
    uint32_t group_count;
    /* With the groups. */
    uint32_t length;
    /* In `flame_layout.spans`. */
    size_t first_span;
    struct position position;
    bool is_base;
    double weight;
};

/* The paths through a box, and the weight to its left. */
struct path_run {
    size_t from;
    size_t to;
    double start;
};
typedef VECTOR(struct path_run) path_runs;

struct flame_layout {
    const struct report *report;
    const struct sample_table *table;
    double least_share;
    VECTOR(struct span) spans;
    VECTOR(struct path) paths;
};

/* Returns the stack's depth. */
static uint32_t add_spans(struct flame_layout *layout, uint32_t stack)
{
    bool reverse = layout->report->options->reverse;
    size_t low = layout->spans.count;
    uint32_t depth = 0;
    for (uint32_t at = stack, callee = 0; at; depth++) {
        if (!callee || callee != at + 1)
            vector_push(&layout->spans, (struct span){at, 0});
        struct span *span = &layout->spans.items[layout->spans.count - 1];
        span->first = reverse ? span->first : at;
        span->length++;
        callee = at;
        at = stack_tree_step(layout->table->stacks, at).caller;
    }
    for (size_t high = layout->spans.count; !reverse && low + 1 < high; low++) {
        struct span span = layout->spans.items[--high];
        layout->spans.items[high] = layout->spans.items[low];
        layout->spans.items[low] = span;
    }
    return depth;
}

static void add_path(struct flame_layout *layout, const struct table_cell *cell)
{
    const struct report *report = layout->report;
    const struct table_series *series = &layout->table->series.items[cell->series];
    const struct table_thread *thread = &layout->table->threads.items[series->thread];
    struct path path = {.first_span = layout->spans.count, .is_base = series->is_base};
    if (report->options->naming.tag_key)
        path.groups[path.group_count++] = series->tags[0];
    if (thread->process && (series->is_base ? &report->base : &report->source)->shows_processes)
        path.groups[path.group_count++] = thread->process;
    if (thread->name && report->options->per_thread)
        path.groups[path.group_count++] = thread->name;
    path.length = path.group_count + add_spans(layout, series->stack);
    bool shows_weight = report_shows_weight(report->options, report_event(&report->source)->unit);
    path.weight = shows_weight ? (double)cell->tally.weight : cell->tally.count;
    vector_push(&layout->paths, path);
}

/* The frame at `*position`, which moves on. */
static struct table_frame take_frame(const struct flame_layout *layout, const struct path *path,
                                     struct position *position)
{
    if (position->depth++ < path->group_count)
        return (struct table_frame){path->groups[position->depth - 1], STYLE_GROUP};
    struct span span = layout->spans.items[path->first_span + position->span];
    uint32_t at = layout->report->options->reverse ? span.first - position->offset
                                                   : span.first + position->offset;
    if (++position->offset == span.length)
        *position = (struct position){position->depth, position->span + 1, 0};
    return layout->table->frames.items[stack_tree_step(layout->table->stacks, at).label];
}

/* Passes the next span of both paths, if it is the same. */
static bool skip_shared_span(const struct flame_layout *layout, const struct path *paths[2],
                             struct position positions[2])
{
    struct span spans[2];
    for (int i = 0; i < 2; i++) {
        if (positions[i].depth < paths[i]->group_count || positions[i].offset)
            return false;
        spans[i] = layout->spans.items[paths[i]->first_span + positions[i].span];
    }
    if (spans[0].first != spans[1].first || spans[0].length != spans[1].length)
        return false;
    for (int i = 0; i < 2; i++) {
        positions[i].depth += spans[i].length;
        positions[i].span++;
    }
    return true;
}

static int compare_paths(const void *left, const void *right, void *context)
{
    const struct flame_layout *layout = context;
    const struct path *a = left, *b = right;
    struct position at[2] = {0};
    while (at[0].depth < a->length && at[1].depth < b->length) {
        if (skip_shared_span(layout, (const struct path *[]){a, b}, at))
            continue;
        uint32_t a_name = take_frame(layout, a, &at[0]).name;
        uint32_t b_name = take_frame(layout, b, &at[1]).name;
        if (a_name != b_name)
            return strcmp(report_name(layout->report, a_name), report_name(layout->report, b_name));
    }
    /* A path that ends comes last, so that a frame's own weight is to the right of its callees. */
    return (a->length < b->length) - (a->length > b->length);
}

struct flame_layout *flame_layout_new(const struct report *report, const struct sample_table *table,
                                      double least_share)
{
    struct flame_layout *layout = memory_zeroed(1, sizeof(*layout));
    *layout = (struct flame_layout){.report = report, .table = table, .least_share = least_share};
    for (size_t i = 0; i < table->cells.count; i++)
        add_path(layout, &table->cells.items[i]);
    if (layout->paths.count)
        qsort_r(layout->paths.items, layout->paths.count, sizeof(struct path), compare_paths,
                layout);
    return layout;
}

void flame_layout_free(struct flame_layout *layout)
{
    if (!layout)
        return;
    vector_free(&layout->spans);
    vector_free(&layout->paths);
    free(layout);
}

/* Makes `box` of the paths that begin `run` and agree in their frame at the box's depth, and moves
 * them past that frame. Returns where those paths end. */
static size_t fill_box(struct flame_layout *layout, struct path_run run, struct flame_box *box)
{
    double style_weights[STYLE_COUNT] = {0};
    size_t index = run.from;
    for (; index < run.to && layout->paths.items[index].length >= box->depth; index++) {
        struct path *path = &layout->paths.items[index];
        struct position position = box->depth ? path->position : (struct position){0};
        struct table_frame frame = {0, STYLE_GROUP};
        if (box->depth)
            frame = take_frame(layout, path, &position);
        if (index > run.from && frame.name != box->name)
            break;
        path->position = position;
        box->name = frame.name;
        *(path->is_base ? &box->base_weight : &box->weight) += path->weight;
        style_weights[frame.style] += path->is_base ? 0 : path->weight;
        if (style_weights[frame.style] > style_weights[box->style])
            box->style = frame.style;
    }
    return index;
}

void flame_layout_visit(struct flame_layout *layout, box_visitor *visit, void *context)
{
    struct flame_box root = {0};
    path_runs row = {0};
    vector_push(&row, (struct path_run){0, layout->paths.count, 0});
    fill_box(layout, row.items[0], &root);
    visit(context, &root);
    for (uint32_t depth = 1; row.count; depth++) {
        path_runs next_row = {0};
        for (size_t i = 0; i < row.count; i++) {
            struct path_run rest = row.items[i];
            while (rest.from < rest.to && layout->paths.items[rest.from].length >= depth) {
                struct flame_box box = {.depth = depth, .start = rest.start};
                struct path_run run = {rest.from, fill_box(layout, rest, &box), rest.start};
                if (box.weight > 0 && box.weight >= root.weight * layout->least_share) {
                    visit(context, &box);
                    vector_push(&next_row, run);
                }
                rest.start += box.weight;
                rest.from = run.to;
            }
        }
        vector_free(&row);
        row = next_row;
    }
}
