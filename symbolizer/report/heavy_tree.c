/* Stacks are taken in preorder, so a frame's total is known once a stack lacks that frame. */
#include "symbolizer/report/heavy_tree.h"

#include "symbolizer/report/text_figures.h"

struct ranked_stack {
    const struct stack_total *stack;
    uint32_t rank;
};
typedef VECTOR(struct ranked_stack) ranked_stacks;

struct ranking {
    /* From a stack's node to its place in preorder. */
    struct hash_map ranks;
    uint32_t count;
};

struct builder {
    const struct stack_totals *totals;
    bool by_weight;
    double least_percent;
    heavy_tree *tree;
    /* The root, and the frames of the last stack. */
    heavy_tree open;
};

static void rank_node(void *context, uint32_t node, uint32_t label, uint32_t depth)
{
    (void)label, (void)depth;
    struct ranking *ranking = context;
    uint32_t *rank = hash_map_find(&ranking->ranks, &node);
    if (rank)
        *rank = ranking->count++;
}

static int compare_numbers(uint32_t first, uint32_t second)
{
    return (first > second) - (first < second);
}

static int in_preorder(const void *left, const void *right)
{
    const struct ranked_stack *first = left, *second = right;
    return compare_numbers(first->stack->tag, second->stack->tag) ?: compare_numbers(first->stack->process, second->stack->process)
               ?: compare_numbers(first->stack->thread, second->stack->thread)
                      ?: compare_numbers(first->rank, second->rank);
}

static ranked_stacks sort_stacks(const struct stack_totals *totals)
{
    struct ranking ranking = {HASH_MAP_OF(uint32_t, uint32_t), 0};
    for (size_t i = 0; i < totals->stacks.count; i++)
        hash_map_put(&ranking.ranks, &totals->stacks.items[i].node, NULL);
    stack_tree_visit(totals->tree, rank_node, &ranking);
    ranked_stacks stacks = {0};
    for (size_t i = 0; i < totals->stacks.count; i++) {
        const struct stack_total *stack = &totals->stacks.items[i];
        const uint32_t *rank = hash_map_put(&ranking.ranks, &stack->node, NULL);
        vector_push(&stacks, (struct ranked_stack){stack, *rank});
    }
    hash_map_free(&ranking.ranks);
    vector_sort(&stacks, in_preorder);
    return stacks;
}

struct child {
    double percent;
    uint32_t node;
};

static int lightest_first(const void *left, const void *right)
{
    const struct child *first = left, *second = right;
    if (first->percent != second->percent)
        return first->percent < second->percent ? -1 : 1;
    return compare_numbers(second->node, first->node);
}

static void sort_children(heavy_tree *tree, struct heavy_node *parent)
{
    VECTOR(struct child) children = {0};
    for (uint32_t node = parent->first_child; node; node = tree->items[node].next_sibling)
        vector_push(&children, (struct child){tree->items[node].percent, node});
    vector_sort(&children, lightest_first);
    parent->first_child = 0;
    for (size_t i = 0; i < children.count; i++) {
        tree->items[children.items[i].node].next_sibling = parent->first_child;
        parent->first_child = children.items[i].node;
    }
    vector_free(&children);
}

static void close_frame(struct builder *builder)
{
    struct heavy_node node = builder->open.items[--builder->open.count];
    struct heavy_node *parent = &builder->open.items[builder->open.count - 1];
    tally_add(&parent->total, node.total);
    state_counts_add(&parent->states, node.states);
    node.percent = figure_percent(node.total, builder->totals->total, builder->by_weight);
    if (node.percent < builder->least_percent)
        return;
    sort_children(builder->tree, &node);
    node.next_sibling = parent->first_child;
    parent->first_child = (uint32_t)builder->tree->count;
    vector_push(builder->tree, node);
}

static void add_stack(struct builder *builder, const struct stack_total *stack,
                      const name_path *path)
{
    heavy_tree *open = &builder->open;
    size_t shared = 0;
    while (shared < path->count && shared + 1 < open->count &&
           open->items[shared + 1].name == path->items[shared])
        shared++;
    while (open->count > shared + 1)
        close_frame(builder);
    for (size_t i = shared; i < path->count; i++)
        vector_push(open, (struct heavy_node){.name = path->items[i]});
    struct heavy_node *leaf = &open->items[open->count - 1];
    tally_add(&leaf->self, stack->tally);
    tally_add(&leaf->total, stack->tally);
    state_counts_add(&leaf->states, stack_totals_states(builder->totals, stack));
}

void heavy_tree_build(const struct stack_totals *totals, bool by_weight, double least_percent,
                      heavy_tree *tree)
{
    struct builder builder = {totals, by_weight, least_percent, tree, {0}};
    vector_push(tree, (struct heavy_node){0});
    vector_push(&builder.open, (struct heavy_node){0});
    ranked_stacks stacks = sort_stacks(totals);
    name_path path = {0};
    for (size_t i = 0; i < stacks.count; i++) {
        stack_totals_path(totals, stacks.items[i].stack, false, &path);
        add_stack(&builder, stacks.items[i].stack, &path);
    }
    while (builder.open.count > 1)
        close_frame(&builder);
    sort_children(tree, &builder.open.items[0]);
    tree->items[0] = builder.open.items[0];
    vector_free(&path);
    vector_free(&stacks);
    vector_free(&builder.open);
}
