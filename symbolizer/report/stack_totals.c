#include "symbolizer/report/stack_totals.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/profile/suspects.h"
#include "symbolizer/report/doubts.h"

/* Samples are added this many at a time, step by step, so that their cache misses overlap. */
enum { BATCH_SAMPLES = 64 };

struct builder {
    const struct report *report;
    struct stack_totals *totals;
    enum stack_marks marks;
    /* Of `totals->stacks`. */
    struct id_index stack_ids;

    /* Of the source being read. */
    const struct report_source *source;
    /* From the id of a stack that ends in suspects to its node. */
    struct hash_map suspect_nodes;
    /* By process. */
    bool *has_samples;
    struct profile_sample batch[BATCH_SAMPLES];
    size_t batch_count;
};

struct stack_key {
    uint32_t hash;
    uint32_t tag;
    uint32_t process;
    uint32_t thread;
    uint32_t node;
};

static uint32_t name_frame(void *context, const struct report_source *source, uint32_t frame)
{
    const struct builder *builder = context;
    uint32_t name = naming_frame(source->naming, frame);
    return builder->marks == MARKS_IN_NAMES ? doubts_mark_name(builder->report, name) : name;
}

static uint32_t node_of(struct builder *builder, uint32_t stack)
{
    struct stack_tree *tree = builder->totals->tree;
    if (stack != PROFILE_EMPTY_STACK)
        return stack_tree_add(tree, builder->source, stack);
    return stack_tree_add_child(tree, 0,
                                string_table_add(builder->report->names, FRAME_NAME_NO_STACK));
}

static uint32_t node_with_suspects(struct builder *builder, uint32_t stack)
{
    uint32_t *node = hash_map_put(&builder->suspect_nodes, &stack, NULL);
    if (!*node) {
        *node = node_of(builder, suspects_strip(builder->source->profile, stack));
        uint32_t name = builder->marks == MARKS_AT_END
                            ? doubts_name_suspects(builder->report, builder->source, stack)
                            : 0;
        if (name)
            *node = stack_tree_add_child(builder->totals->tree, *node, name);
    }
    return *node;
}

static struct stack_key key_of(const struct builder *builder, const struct profile_sample *sample,
                               uint32_t node)
{
    const struct report_source *source = builder->source;
    struct stack_key key = {.tag = naming_tags(source->naming, sample->tags), .node = node};
    if (source->shows_processes)
        key.process =
            naming_process(source->naming, source->profile->threads.items[sample->thread].process);
    if (builder->report->options->per_thread)
        key.thread = naming_thread(source->naming, sample->thread);
    key.hash = id_hash(id_hash(key.tag, key.process), id_hash(key.thread, node));
    return key;
}

static bool has_key(const struct stack_total *stack, const struct stack_key *key)
{
    return stack->node == key->node && stack->thread == key->thread &&
           stack->process == key->process && stack->tag == key->tag;
}

/* The first item with the hash is nearly always the one. */
static void prefetch_total(const struct builder *builder, const struct stack_key *key)
{
    uint32_t index = id_index_find(&builder->stack_ids, key->hash, at, true);
    if (index == ID_NONE)
        return;
    __builtin_prefetch(&builder->totals->stacks.items[index]);
    __builtin_prefetch(&builder->totals->stacks.items[index].tally.weight);
}

static uint32_t index_of(struct builder *builder, const struct stack_key *key)
{
    struct stack_totals *totals = builder->totals;
    uint32_t index = id_index_intern(&builder->stack_ids, key->hash, totals->stacks.count, at,
                                     has_key(&totals->stacks.items[at], key));
    if (index == totals->stacks.count)
        vector_push(&totals->stacks,
                    (struct stack_total){key->tag, key->process, key->thread, .node = key->node});
    return index;
}

static void note_process(struct builder *builder, const struct profile_sample *sample)
{
    uint32_t process = builder->source->profile->threads.items[sample->thread].process;
    if (!builder->has_samples[process])
        vector_push(&builder->totals->processes, process);
    builder->has_samples[process] = true;
}

/* One virtual thread that was read from the heap can stand for thousands of ticks of others. */
static double count_observations(const struct profile *profile, const struct profile_sample *sample)
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    return thread->is_java && !thread->tid && sample->time_ns && !sample->span_ns ? 1
                                                                                  : sample->count;
}

static void add_batch(struct builder *builder)
{
    struct stack_totals *totals = builder->totals;
    const struct profile_sample *batch = builder->batch;
    size_t count = builder->batch_count;
    uint32_t nodes[BATCH_SAMPLES];
    struct stack_key keys[BATCH_SAMPLES];
    for (size_t i = 0; i < count; i++) {
        uint32_t stack = batch[i].stack;
        nodes[i] = builder->source->has_suspects && suspects_end(builder->source->profile, stack)
                       ? node_with_suspects(builder, stack)
                       : node_of(builder, stack);
    }
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(builder, &batch[i], nodes[i]);
        id_index_prefetch(&builder->stack_ids, keys[i].hash);
    }
    for (size_t i = 0; i < count; i++)
        prefetch_total(builder, &keys[i]);
    bool is_base = builder->source == &builder->report->base;
    for (size_t i = 0; i < count; i++) {
        uint32_t index = index_of(builder, &keys[i]);
        struct stack_total *total = &totals->stacks.items[index];
        if (!is_base)
            note_process(builder, &batch[i]);
        struct tally tally = {batch[i].count, batch[i].weight};
        tally_add(is_base ? &total->base : &total->tally, tally);
        tally_add(is_base ? &totals->base_total : &totals->total, tally);
        if (tally.count > 0)
            *(is_base ? &totals->base_squares : &totals->squares) +=
                (double)tally.weight * (double)tally.weight /
                count_observations(builder->source->profile, &batch[i]);
        if (totals->has_states && !is_base && batch[i].state < THREAD_STATE_COUNT) {
            vector_extend(&totals->states, totals->stacks.count);
            totals->states.items[index].of[batch[i].state] += tally.count;
        }
    }
    builder->batch_count = 0;
}

static int take_sample(void *context, const struct profile_sample *sample)
{
    struct builder *builder = context;
    __builtin_prefetch(&builder->source->profile->stacks.items[sample->stack]);
    builder->batch[builder->batch_count++] = *sample;
    if (builder->batch_count == BATCH_SAMPLES)
        add_batch(builder);
    return 0;
}

static int add_source(struct builder *builder, const struct report_source *source,
                      struct error *error)
{
    builder->source = source;
    int result = report_visit_with_suspects(source, source->event, take_sample, builder, error);
    add_batch(builder);
    hash_map_free(&builder->suspect_nodes);
    return result;
}

int stack_totals_build(const struct report *report, enum stack_marks marks,
                       struct stack_totals *totals, struct error *error)
{
    *totals = (struct stack_totals){
        .shows_weight = report_shows_weight(report->options, report_event(&report->source)->unit),
        .has_states = known_event_find(report_event(&report->source)->name)->has_states,
    };
    struct builder builder = {
        .report = report,
        .totals = totals,
        .marks = marks,
        .has_samples = memory_zeroed(report->source.profile->processes.count, sizeof(bool)),
        .suspect_nodes = HASH_MAP_OF(uint32_t, uint32_t),
    };
    totals->tree = stack_tree_new(report, name_frame, &builder);
    int result = add_source(&builder, &report->source, error);
    if (!result && report->base.profile)
        result = add_source(&builder, &report->base, error);
    id_index_free(&builder.stack_ids);
    free(builder.has_samples);
    stack_tree_finish(totals->tree);
    if (result)
        stack_totals_free(totals);
    return result;
}

void stack_totals_free(struct stack_totals *totals)
{
    stack_tree_free(totals->tree);
    totals->tree = NULL;
    vector_free(&totals->stacks);
    vector_free(&totals->processes);
    vector_free(&totals->states);
}

struct state_counts stack_totals_states(const struct stack_totals *totals,
                                        const struct stack_total *stack)
{
    size_t index = (size_t)(stack - totals->stacks.items);
    return index < totals->states.count ? totals->states.items[index] : (struct state_counts){0};
}

void name_path_reverse(name_path *path, size_t low)
{
    for (size_t high = path->count; low + 1 < high; low++) {
        uint32_t name = path->items[--high];
        path->items[high] = path->items[low];
        path->items[low] = name;
    }
}

void stack_totals_path(const struct stack_totals *totals, const struct stack_total *stack,
                       bool reverse, name_path *path)
{
    path->count = 0;
    if (stack->tag)
        vector_push(path, stack->tag);
    if (stack->process)
        vector_push(path, stack->process);
    if (stack->thread)
        vector_push(path, stack->thread);
    size_t low = path->count;
    stack_tree_add_labels(totals->tree, stack->node, path);
    if (!reverse)
        name_path_reverse(path, low);
}
