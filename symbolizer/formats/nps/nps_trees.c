#include "symbolizer/formats/nps/nps_trees.h"

#include <math.h>

struct leaf_key {
    uint32_t thread;
    uint32_t tag;
    uint32_t stack;
};

struct builder {
    const struct report *report;
    struct nps_trees *trees;
    /* From a name; from a process's and a thread's name; from a thread, a parent and a method; and
     * from a `leaf_key`. Each to an index. */
    struct hash_map method_indexes, thread_indexes, node_indexes, leaf_indexes;
    VECTOR(uint32_t) frames;
    /* What rounding has left over. */
    double hits_left;
    uint64_t time_left_ns;
};

static uint32_t child_of(struct builder *builder, uint32_t thread, uint32_t parent,
                         struct nps_method method)
{
    struct nps_trees *trees = builder->trees;
    const struct nps_node child = {
        .parent = parent,
        .method = hash_map_intern(&builder->method_indexes, &trees->methods, &method.name, method)};
    const uint32_t key[] = {thread, parent, child.method};
    return hash_map_intern(&builder->node_indexes, &trees->threads.items[thread].nodes, key, child);
}

static uint32_t add_path(struct builder *builder, struct leaf_key key)
{
    const struct report *report = builder->report;
    const struct profile *profile = report->source.profile;
    uint32_t node =
        key.tag ? child_of(builder, key.thread, 0, (struct nps_method){.name = key.tag}) : 0;
    if (key.stack == PROFILE_EMPTY_STACK)
        return child_of(
            builder, key.thread, node,
            (struct nps_method){.name = string_table_add(report->names, FRAME_NAME_NO_STACK)});
    for (uint32_t id = key.stack; id; id = profile->stacks.items[id].parent)
        vector_push(&builder->frames, profile->stacks.items[id].frame);
    while (builder->frames.count) {
        uint32_t frame = builder->frames.items[--builder->frames.count];
        const struct nps_method method = {naming_frame(report->source.naming, frame),
                                          frame_kind_is_java(profile->frames.items[frame].kind)};
        node = child_of(builder, key.thread, node, method);
    }
    return node;
}

static uint32_t thread_of(struct builder *builder, uint32_t id)
{
    const struct report_source *source = &builder->report->source;
    struct nps_thread thread = {.name = naming_thread(source->naming, id)};
    if (source->shows_processes)
        thread.process = naming_process(source->naming, source->profile->threads.items[id].process);
    const uint32_t key[] = {thread.process, thread.name};
    uint32_t index =
        hash_map_intern(&builder->thread_indexes, &builder->trees->threads, key, thread);
    vector_extend(&builder->trees->threads.items[index].nodes, 1);
    return index;
}

static void add_amounts(struct nps_amounts *sum, struct nps_amounts amounts)
{
    sum->hits += amounts.hits;
    sum->time_us += amounts.time_us;
    sum->cpu_time_us += amounts.cpu_time_us;
}

static struct nps_amounts round_amounts(struct builder *builder,
                                        const struct profile_sample *sample)
{
    /* Far beyond what a snapshot can hold, and far from overflowing. */
    double count = fmin(sample->count, 0x1p32);
    double hits = fmax(0, round(builder->hits_left + count));
    builder->hits_left += count - hits;
    uint64_t ns = builder->time_left_ns + (report_lacks_weights(builder->report)
                                               ? (uint64_t)(count * NPS_UNWEIGHED_SAMPLE_NS)
                                               : sample->weight);
    builder->time_left_ns = ns % NS_PER_US;
    return (struct nps_amounts){(uint64_t)hits, ns / NS_PER_US,
                                sample->state == THREAD_RUNNING ? ns / NS_PER_US : 0};
}

static int add_sample(void *context, const struct profile_sample *sample)
{
    struct builder *builder = context;
    const struct leaf_key key = {thread_of(builder, sample->thread),
                                 naming_tags(builder->report->source.naming, sample->tags),
                                 sample->stack};
    uint32_t *leaf = hash_map_put(&builder->leaf_indexes, &key, NULL);
    if (!*leaf)
        *leaf = add_path(builder, key);
    add_amounts(&builder->trees->threads.items[key.thread].nodes.items[*leaf].self,
                round_amounts(builder, sample));
    return 0;
}

static void add_up(struct nps_thread *thread)
{
    for (size_t i = thread->nodes.count; i-- > 1;) {
        struct nps_node *node = &thread->nodes.items[i],
                        *parent = &thread->nodes.items[node->parent];
        add_amounts(&node->total, node->self);
        add_amounts(&parent->total, node->total);
        parent->child_count++;
    }
}

int nps_trees_build(const struct report *report, struct nps_trees *trees, struct error *error)
{
    *trees = (struct nps_trees){0};
    vector_extend(&trees->methods, 1);
    struct builder builder = {
        .report = report,
        .trees = trees,
        .method_indexes = HASH_MAP_OF(uint32_t, uint32_t),
        .thread_indexes = HASH_MAP_OF(uint32_t[2], uint32_t),
        .node_indexes = HASH_MAP_OF(uint32_t[3], uint32_t),
        .leaf_indexes = HASH_MAP_OF(struct leaf_key, uint32_t),
    };
    int result = report_visit(&report->source, report->source.event, add_sample, &builder, error);
    for (size_t i = 0; i < trees->threads.count; i++)
        add_up(&trees->threads.items[i]);
    hash_map_free(&builder.method_indexes);
    hash_map_free(&builder.thread_indexes);
    hash_map_free(&builder.node_indexes);
    hash_map_free(&builder.leaf_indexes);
    vector_free(&builder.frames);
    return result;
}

void nps_trees_free(struct nps_trees *trees)
{
    for (size_t i = 0; i < trees->threads.count; i++)
        vector_free(&trees->threads.items[i].nodes);
    vector_free(&trees->threads);
    vector_free(&trees->methods);
}
