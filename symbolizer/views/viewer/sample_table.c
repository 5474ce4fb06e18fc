#include "symbolizer/views/viewer/sample_table.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/sample_run.h"
#include "symbolizer/report/doubts.h"
#include "symbolizer/report/tag_totals.h"

#include <string.h>

enum {
    MOST_BUCKETS = 16000,
    /* While time adds more cells than this to the one of each series, buckets widen... */
    MOST_EXTRA_CELLS = 400000,
    /* ...unless they are this few. */
    FEW_BUCKETS = 200,
    /* A key with more, such as a trace's id, would give each sample a series of its own. */
    MOST_TAG_VALUES = 200,
};
#define NO_BUCKET UINT32_MAX

/* Round times, each a multiple of the one before. Beyond the last they double. */
static const uint64_t bucket_widths_ms[] = {20,    100,   200,    1000,   2000,    10000,
                                            20000, 60000, 300000, 600000, 1800000, 3600000};

struct cell_key {
    uint32_t series;
    uint32_t bucket;
};

struct builder {
    const struct report *report;
    struct sample_table *table;
    /* From content to id. */
    struct hash_map frame_ids, thread_ids, series_ids;
    /* From a `struct cell_key` to a `struct tally`. */
    struct hash_map cells;

    /* What is being read. */
    const struct report_source *source;
    struct naming *tag_namings[TABLE_MOST_TAG_KEYS];
    uint32_t event;
};

static uint32_t add_frame(struct builder *builder, uint32_t name, enum frame_kind kind)
{
    struct table_frame frame = {name, palette_style(kind, report_name(builder->report, name))};
    return hash_map_intern(&builder->frame_ids, &builder->table->frames, &frame, frame);
}

static uint32_t label_frame(void *context, const struct report_source *source, uint32_t frame)
{
    struct builder *builder = context;
    return add_frame(builder,
                     doubts_mark_name(builder->report, naming_frame(source->naming, frame)),
                     source->profile->frames.items[frame].kind);
}

static uint32_t stack_of(struct builder *builder, uint32_t stack)
{
    struct stack_tree *stacks = builder->table->stacks;
    if (stack != PROFILE_EMPTY_STACK)
        return stack_tree_add(stacks, builder->source, stack);
    uint32_t name = string_table_add(builder->report->names, FRAME_NAME_NO_STACK);
    return stack_tree_add_child(stacks, 0, add_frame(builder, name, FRAME_MARKER));
}

static uint32_t series_of(struct builder *builder, const struct profile_sample *sample)
{
    const struct report_source *source = builder->source;
    struct table_thread thread = {
        naming_process(source->naming, source->profile->threads.items[sample->thread].process),
        naming_thread(source->naming, sample->thread),
    };
    struct table_series series = {
        .stack = stack_of(builder, sample->stack),
        .thread = hash_map_intern(&builder->thread_ids, &builder->table->threads, &thread, thread),
        .event = builder->event,
        .state = sample->state,
        .is_base = source == &builder->report->base,
    };
    for (size_t i = 0; i < builder->table->tag_keys.count; i++)
        series.tags[i] = naming_tags(builder->tag_namings[i], sample->tags);
    return hash_map_intern(&builder->series_ids, &builder->table->series, &series, series);
}

static void add_to_cell(struct hash_map *cells, struct cell_key key, struct tally tally)
{
    tally_add(hash_map_put(cells, &key, NULL), tally);
}

static uint64_t next_bucket_ns(uint64_t bucket_ns)
{
    for (size_t i = 0; i < ARRAY_COUNT(bucket_widths_ms); i++) {
        if (bucket_widths_ms[i] * NS_PER_MS > bucket_ns)
            return bucket_widths_ms[i] * NS_PER_MS;
    }
    return 2 * bucket_ns;
}

static void widen_buckets(struct builder *builder)
{
    struct sample_table *table = builder->table;
    uint32_t factor = (uint32_t)(next_bucket_ns(table->bucket_ns) / table->bucket_ns);
    table->bucket_ns *= factor;
    table->bucket_count = (table->bucket_count + factor - 1) / factor;

    struct hash_map narrow = builder->cells;
    builder->cells = HASH_MAP_OF(struct cell_key, struct tally);
    const void *key;
    const struct tally *tally;
    for (size_t position = 0; (tally = hash_map_next(&narrow, &position, &key));) {
        struct cell_key wide = *(const struct cell_key *)key;
        if (wide.bucket != NO_BUCKET)
            wide.bucket /= factor;
        add_to_cell(&builder->cells, wide, *tally);
    }
    hash_map_free(&narrow);
}

static void choose_buckets(struct sample_table *table, const struct selection *selection)
{
    uint64_t duration_ns = selection->end_ns - selection->start_ns;
    do
        table->bucket_ns = next_bucket_ns(table->bucket_ns);
    while (duration_ns / table->bucket_ns >= MOST_BUCKETS);
    table->bucket_count = duration_ns ? (uint32_t)((duration_ns - 1) / table->bucket_ns + 1) : 1;
}

/* Shares a run of samples out among the buckets that it crosses. The last has no end. */
static void add_over_time(struct builder *builder, uint32_t series, struct profile_sample run)
{
    const struct sample_table *table = builder->table;
    uint64_t start_ns = builder->source->selection->start_ns;
    for (;;) {
        uint64_t bucket = run.time_ns > start_ns ? (run.time_ns - start_ns) / table->bucket_ns : 0;
        uint64_t last_bucket = table->bucket_count - 1;
        struct cell_key key = {series, (uint32_t)(bucket < last_bucket ? bucket : last_bucket)};
        struct profile_sample rest = run;
        if (bucket >= last_bucket || !sample_is_run(&run) ||
            !sample_run_cut(&rest, start_ns + (bucket + 1) * table->bucket_ns, UINT64_MAX)) {
            add_to_cell(&builder->cells, key, (struct tally){run.count, run.weight});
            return;
        }
        add_to_cell(&builder->cells, key,
                    (struct tally){run.count - rest.count, run.weight - rest.weight});
        run = rest;
    }
}

static int add_sample(void *context, const struct profile_sample *sample)
{
    struct builder *builder = context;
    struct sample_table *table = builder->table;
    uint32_t series = series_of(builder, sample);
    if (table->bucket_count && sample->time_ns && !table->series.items[series].is_base)
        add_over_time(builder, series, *sample);
    else
        add_to_cell(&builder->cells, (struct cell_key){series, NO_BUCKET},
                    (struct tally){sample->count, sample->weight});
    if (builder->cells.count > table->series.count + MOST_EXTRA_CELLS &&
        table->bucket_count > FEW_BUCKETS)
        widen_buckets(builder);
    return 0;
}

static int add_source(struct builder *builder, const struct report_source *source,
                      struct error *error)
{
    int result = 0;
    const pattern_list *keys = &builder->table->tag_keys;
    builder->source = source;
    for (size_t i = 0; i < keys->count; i++)
        builder->tag_namings[i] =
            naming_new(source->profile, &(struct naming_options){.tag_key = keys->items[i]},
                       builder->report->names);
    for (builder->event = 0; !result && builder->event < builder->table->events.count;
         builder->event++) {
        const struct selection_event *event = builder->table->events.items[builder->event];
        int index = event == report_event(&builder->report->source)
                        ? (int)source->event
                        : selection_find_event(source->selection, event->name);
        if (index >= 0)
            result = report_visit(source, (uint32_t)index, add_sample, builder, error);
    }
    for (size_t i = 0; i < keys->count; i++)
        naming_free(builder->tag_namings[i]);
    return result;
}

static int add_tag_keys(const struct report *report, struct sample_table *table,
                        struct error *error)
{
    tag_totals totals = {0};
    int result = tag_totals_build(report, SELECTION_ALL_EVENTS, false, &totals, error);
    for (size_t i = 0; i < totals.count && table->tag_keys.count < TABLE_MOST_TAG_KEYS; i++) {
        const char *key = profile_text(report->source.profile, totals.items[i].text);
        if (totals.items[i].values.count <= MOST_TAG_VALUES &&
            strcmp(key, report->options->naming.tag_key ?: "") != 0)
            vector_push(&table->tag_keys, key);
    }
    tag_totals_free(&totals);
    return result;
}

static void list_cells(struct builder *builder)
{
    struct sample_table *table = builder->table;
    const void *key;
    const struct tally *tally;
    for (size_t position = 0; (tally = hash_map_next(&builder->cells, &position, &key));) {
        const struct cell_key *cell = key;
        uint32_t bucket = cell->bucket == NO_BUCKET ? table->bucket_count : cell->bucket;
        vector_push(&table->cells, (struct table_cell){cell->series, bucket, *tally});
    }
}

int sample_table_build(const struct report *report, enum table_scope scope,
                       struct sample_table *table, struct error *error)
{
    const struct selection *selection = report->source.selection;
    *table = (struct sample_table){0};
    for (size_t i = 0; i < selection->events.count; i++) {
        const struct selection_event *event = &selection->events.items[i];
        if (i == report->source.event || (scope == TABLE_EVERYTHING && event->count > 0))
            vector_push(&table->events, event);
    }
    if (scope == TABLE_EVERYTHING && selection->start_ns)
        choose_buckets(table, selection);

    struct builder builder = {
        .report = report,
        .table = table,
        .frame_ids = HASH_MAP_OF(struct table_frame, uint32_t),
        .thread_ids = HASH_MAP_OF(struct table_thread, uint32_t),
        .series_ids = HASH_MAP_OF(struct table_series, uint32_t),
        .cells = HASH_MAP_OF(struct cell_key, struct tally),
    };
    table->stacks = stack_tree_new(report, label_frame, &builder);
    if (report->options->naming.tag_key)
        vector_push(&table->tag_keys, report->options->naming.tag_key);
    int result = scope == TABLE_EVERYTHING ? add_tag_keys(report, table, error) : 0;
    if (!result)
        result = add_source(&builder, &report->source, error);
    if (!result && report->base.profile)
        result = add_source(&builder, &report->base, error);
    stack_tree_finish(table->stacks);
    hash_map_free(&builder.frame_ids);
    hash_map_free(&builder.thread_ids);
    hash_map_free(&builder.series_ids);
    list_cells(&builder);
    hash_map_free(&builder.cells);
    return result;
}

void sample_table_free(struct sample_table *table)
{
    vector_free(&table->events);
    vector_free(&table->frames);
    stack_tree_free(table->stacks);
    table->stacks = NULL;
    vector_free(&table->threads);
    vector_free(&table->tag_keys);
    vector_free(&table->series);
    vector_free(&table->cells);
}
