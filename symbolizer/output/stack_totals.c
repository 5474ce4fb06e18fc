#include "symbolizer/output/stack_totals.h"

#include "symbolizer/base/memory.h"

/* Samples are added this many at a time, step by step, so that their cache misses overlap. */
enum { BATCH_SAMPLES = 64 };

/* 0 where there is none. */
struct node_links {
    uint32_t first_child;
    uint32_t first_stack_number;
};

struct builder {
    const struct report *report;
    struct stack_totals *totals;
    /* Most nodes have one child, and end at most one stack. So the first of each is kept by the
     * node's id, which is much quicker to reach than a slot in a large map. */
    VECTOR(struct node_links) links;
    /* The later ones: from parent and name to a node, and from process, thread and node to one more
     * than a stack's index. */
    struct hash_map node_ids;
    struct hash_map stack_numbers;

    /* Of the source being read. */
    const struct report_source *source;
    /* By the profile's stack ids; 0 until needed. */
    uint32_t *nodes;
    VECTOR(uint32_t) pending;
    struct profile_sample batch[BATCH_SAMPLES];
    size_t batch_count;
};

static uint32_t add_node(struct builder *builder, struct stack_node node)
{
    struct stack_totals *totals = builder->totals;
    uint32_t *id = &builder->links.items[node.parent].first_child;
    if (*id && totals->nodes.items[*id].name != node.name)
        id = hash_map_put(&builder->node_ids, (uint32_t[]){node.parent, node.name}, NULL);
    if (*id)
        return *id;
    uint32_t added = *id = (uint32_t)totals->nodes.count;
    vector_push(&totals->nodes, node);
    vector_push(&builder->links, (struct node_links){0});
    return added;
}

static struct stack_total *add_stack(struct builder *builder, struct stack_total stack)
{
    struct stack_totals *totals = builder->totals;
    uint32_t *number = &builder->links.items[stack.node].first_stack_number;
    const struct stack_total *first = *number ? &totals->stacks.items[*number - 1] : NULL;
    if (first && (first->process != stack.process || first->thread != stack.thread))
        number = hash_map_put(&builder->stack_numbers,
                              (uint32_t[]){stack.process, stack.thread, stack.node}, NULL);
    if (!*number) {
        vector_push(&totals->stacks, stack);
        *number = (uint32_t)totals->stacks.count;
    }
    return &totals->stacks.items[*number - 1];
}

static uint32_t node_of(struct builder *builder, uint32_t stack)
{
    const struct profile *profile = builder->source->profile;
    if (stack == PROFILE_EMPTY_STACK) {
        uint32_t name = string_table_add(builder->report->names, FRAME_NAME_NO_STACK);
        return add_node(builder, (struct stack_node){.name = name});
    }
    for (; stack && !builder->nodes[stack]; stack = profile->stacks.items[stack].parent)
        vector_push(&builder->pending, stack);
    uint32_t node = builder->nodes[stack];
    while (builder->pending.count) {
        stack = builder->pending.items[--builder->pending.count];
        uint32_t name = naming_frame(builder->source->naming, profile->stacks.items[stack].frame);
        node = add_node(builder, (struct stack_node){node, name});
        builder->nodes[stack] = node;
    }
    return node;
}

static void add_sample(struct builder *builder, const struct profile_sample *sample, uint32_t node)
{
    struct stack_totals *totals = builder->totals;
    const struct report_source *source = builder->source;
    struct stack_total stack = {.node = node};
    if (source->shows_processes)
        stack.process =
            naming_process(source->naming, source->profile->threads.items[sample->thread].process);
    if (builder->report->options->per_thread)
        stack.thread = naming_thread(source->naming, sample->thread);

    bool is_base = source == &builder->report->base;
    struct stack_total *total = add_stack(builder, stack);
    struct tally tally = {sample->count, sample->weight};
    tally_add(is_base ? &total->base : &total->tally, tally);
    tally_add(is_base ? &totals->base_total : &totals->total, tally);
}

static void add_batch(struct builder *builder)
{
    uint32_t nodes[BATCH_SAMPLES];
    size_t count = builder->batch_count;
    for (size_t i = 0; i < count; i++) {
        nodes[i] = node_of(builder, builder->batch[i].stack);
        __builtin_prefetch(&builder->links.items[nodes[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t number = builder->links.items[nodes[i]].first_stack_number;
        if (number)
            __builtin_prefetch(&builder->totals->stacks.items[number - 1]);
    }
    for (size_t i = 0; i < count; i++)
        add_sample(builder, &builder->batch[i], nodes[i]);
    builder->batch_count = 0;
}

static int take_sample(void *context, const struct profile_sample *sample)
{
    struct builder *builder = context;
    __builtin_prefetch(&builder->nodes[sample->stack]);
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
    builder->nodes = memory_zeroed(source->profile->stacks.count, sizeof(*builder->nodes));
    int result = report_visit(source, source->event, take_sample, builder, error);
    add_batch(builder);
    free(builder->nodes);
    return result;
}

int stack_totals_build(const struct report *report, struct stack_totals *totals,
                       struct error *error)
{
    *totals = (struct stack_totals){
        .shows_weight = report_shows_weight(report->options, report_event(&report->source)->unit),
    };
    vector_push(&totals->nodes, (struct stack_node){0});
    struct builder builder = {
        .report = report,
        .totals = totals,
        .node_ids = HASH_MAP_OF(uint32_t[2], uint32_t),
        .stack_numbers = HASH_MAP_OF(uint32_t[3], uint32_t),
    };
    vector_push(&builder.links, (struct node_links){0});
    int result = add_source(&builder, &report->source, error);
    if (!result && report->base.profile)
        result = add_source(&builder, &report->base, error);
    hash_map_free(&builder.node_ids);
    hash_map_free(&builder.stack_numbers);
    vector_free(&builder.links);
    vector_free(&builder.pending);
    if (result)
        stack_totals_free(totals);
    return result;
}

void stack_totals_free(struct stack_totals *totals)
{
    vector_free(&totals->nodes);
    vector_free(&totals->stacks);
}

void stack_totals_path(const struct stack_totals *totals, const struct stack_total *stack,
                       bool reverse, name_path *path)
{
    path->count = 0;
    if (stack->process)
        vector_push(path, stack->process);
    if (stack->thread)
        vector_push(path, stack->thread);
    size_t low = path->count;
    for (uint32_t id = stack->node; id; id = totals->nodes.items[id].parent)
        vector_push(path, totals->nodes.items[id].name);
    for (size_t high = path->count; !reverse && low + 1 < high; low++) {
        uint32_t name = path->items[--high];
        path->items[high] = path->items[low];
        path->items[low] = name;
    }
}
