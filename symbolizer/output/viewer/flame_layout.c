/* With the paths sorted by their names, the paths through a box are a run of neighbours. */
#include "symbolizer/output/viewer/flame_layout.h"

#include <string.h>

struct path {
    /* In `layout.frames`. */
    size_t first;
    size_t length;
    double weight;
    double base_weight;
};

struct path_run {
    size_t from;
    size_t to;
};

struct layout {
    const struct report *report;
    VECTOR(struct table_frame) frames;
    VECTOR(struct path) paths;
    /* One for each box. */
    VECTOR(struct path_run) runs;
};

static void add_path(struct layout *layout, const struct sample_table *table,
                     const struct table_cell *cell)
{
    const struct report *report = layout->report;
    const struct table_series *series = &table->series.items[cell->series];
    const struct table_thread *thread = &table->threads.items[series->thread];
    struct path path = {.first = layout->frames.count};
    if (thread->process && (series->is_base ? &report->base : &report->source)->shows_processes)
        vector_push(&layout->frames, (struct table_frame){thread->process, STYLE_GROUP});
    if (thread->name && report->options->per_thread)
        vector_push(&layout->frames, (struct table_frame){thread->name, STYLE_GROUP});

    size_t depth = 0;
    for (uint32_t id = series->stack; id; id = table->stacks.items[id].parent)
        depth++;
    vector_extend(&layout->frames, layout->frames.count + depth);
    size_t step = 0, end = layout->frames.count;
    for (uint32_t id = series->stack; id; id = table->stacks.items[id].parent, step++) {
        size_t place = report->options->reverse ? end - depth + step : end - 1 - step;
        layout->frames.items[place] = table->frames.items[table->stacks.items[id].frame];
    }
    path.length = end - path.first;

    bool shows_weight = report_shows_weight(report->options, report_event(&report->source)->unit);
    *(series->is_base ? &path.base_weight : &path.weight) =
        shows_weight ? (double)cell->tally.weight : cell->tally.count;
    vector_push(&layout->paths, path);
}

static int compare_paths(const void *left, const void *right, void *context)
{
    const struct layout *layout = context;
    const struct path *a = left, *b = right;
    for (size_t i = 0; i < a->length && i < b->length; i++) {
        uint32_t a_name = layout->frames.items[a->first + i].name;
        uint32_t b_name = layout->frames.items[b->first + i].name;
        if (a_name != b_name)
            return strcmp(report_name(layout->report, a_name), report_name(layout->report, b_name));
    }
    /* A path that ends comes last, so that a frame's own weight is to the right of its callees. */
    return (a->length < b->length) - (a->length > b->length);
}

/* Makes `box` of the paths that begin `run` and agree in their frame at the box's depth. Returns
 * where those end. */
static size_t fill_box(const struct layout *layout, struct path_run run, struct flame_box *box)
{
    double style_weights[STYLE_COUNT] = {0};
    size_t index = run.from;
    for (; index < run.to && layout->paths.items[index].length >= box->depth; index++) {
        const struct path *path = &layout->paths.items[index];
        struct table_frame frame = {0, STYLE_GROUP};
        if (box->depth)
            frame = layout->frames.items[path->first + box->depth - 1];
        if (index > run.from && frame.name != box->name)
            break;
        box->name = frame.name;
        box->weight += path->weight;
        box->base_weight += path->base_weight;
        style_weights[frame.style] += path->weight;
        if (style_weights[frame.style] > style_weights[box->style])
            box->style = frame.style;
    }
    return index;
}

void flame_layout_build(const struct report *report, const struct sample_table *table,
                        double least_share, flame_boxes *boxes)
{
    struct layout layout = {.report = report};
    for (size_t i = 0; i < table->cells.count; i++)
        add_path(&layout, table, &table->cells.items[i]);
    if (layout.paths.count)
        qsort_r(layout.paths.items, layout.paths.count, sizeof(struct path), compare_paths,
                &layout);

    struct flame_box root = {0};
    vector_push(&layout.runs, (struct path_run){0, layout.paths.count});
    fill_box(&layout, layout.runs.items[0], &root);
    vector_push(boxes, root);
    for (size_t parent = 0; parent < layout.runs.count; parent++) {
        struct path_run rest = layout.runs.items[parent];
        uint32_t depth = boxes->items[parent].depth + 1;
        double start = boxes->items[parent].start;
        while (rest.from < rest.to && layout.paths.items[rest.from].length >= depth) {
            struct flame_box box = {.depth = depth, .start = start};
            struct path_run run = {rest.from, fill_box(&layout, rest, &box)};
            if (box.weight > 0 && box.weight >= root.weight * least_share) {
                vector_push(boxes, box);
                vector_push(&layout.runs, run);
            }
            start += box.weight;
            rest.from = run.to;
        }
    }
    vector_free(&layout.frames);
    vector_free(&layout.paths);
    vector_free(&layout.runs);
}
