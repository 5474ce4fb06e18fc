/* Numbers are the source's stack ids, then the base's, then those of stack_tree_add_child. */
#include "symbolizer/report/stack_tree.h"

#include "symbolizer/base/memory.h"

enum { PART_SOURCE, PART_BASE, PART_EXTRA, PART_COUNT };
enum { BLOCK_NUMBERS = 64 };

struct part {
    uint32_t first_number;
    const struct profile_stack *stacks;
    /* By frame id; 0 until needed. NULL in the extra part, whose frames are labels. */
    uint32_t *labels;
};

/* What is known of neighbouring numbers. The masks have a bit for each. */
struct block {
    uint64_t is_node;
    /* It has children in `children`, or branches start at it. */
    uint64_t is_fork;
    /* For each stack that has been added and is no node itself, its node. NULL if there is none. */
    uint32_t *merged_into;
};

/* The nodes that one call added: `leaf`, and those between it and the fork. */
struct branch {
    uint32_t fork;
    uint32_t leaf;
    uint32_t length;
};

struct stack_tree {
    const struct report *report;
    frame_labeller *label_of;
    void *context;
    struct part parts[PART_COUNT];
    VECTOR(struct profile_stack) extra_stacks;
    VECTOR(struct block) blocks;
    /* From a node and a label to the child. Most children directly follow their parent in the
     * profile, and need no entry. */
    struct id_index children;
    VECTOR(struct branch) branches;
    VECTOR(uint32_t) pending;
};

static struct block *block_of(const struct stack_tree *tree, uint32_t number)
{
    return &tree->blocks.items[number / BLOCK_NUMBERS];
}

static uint64_t bit_of(uint32_t number)
{
    return (uint64_t)1 << number % BLOCK_NUMBERS;
}

/* Makes room for `number`, and for the one after it. */
static void extend_blocks(struct stack_tree *tree, uint32_t number)
{
    vector_extend(&tree->blocks, (number + 1) / BLOCK_NUMBERS + 1);
}

struct stack_tree *stack_tree_new(const struct report *report, frame_labeller *label_of,
                                  void *context)
{
    struct stack_tree *tree = memory_zeroed(1, sizeof(*tree));
    tree->report = report;
    tree->label_of = label_of;
    tree->context = context;
    for (int i = PART_SOURCE; i <= PART_BASE; i++) {
        const struct profile *profile = (i ? &report->base : &report->source)->profile;
        struct part *part = &tree->parts[i];
        part[1].first_number = part->first_number + (profile ? (uint32_t)profile->stacks.count : 0);
        if (profile) {
            part->stacks = profile->stacks.items;
            part->labels = memory_zeroed(profile->frames.count, sizeof(*part->labels));
        }
    }
    extend_blocks(tree, tree->parts[PART_EXTRA].first_number);
    return tree;
}

void stack_tree_finish(struct stack_tree *tree)
{
    for (size_t i = 0; i < tree->blocks.count; i++) {
        free(tree->blocks.items[i].merged_into);
        tree->blocks.items[i].merged_into = NULL;
    }
    id_index_free(&tree->children);
    vector_free(&tree->pending);
}

void stack_tree_free(struct stack_tree *tree)
{
    if (!tree)
        return;
    stack_tree_finish(tree);
    for (int i = 0; i < PART_COUNT; i++)
        free(tree->parts[i].labels);
    vector_free(&tree->extra_stacks);
    vector_free(&tree->blocks);
    vector_free(&tree->branches);
    free(tree);
}

static inline struct stack_step step_from(const struct stack_tree *tree, uint32_t from)
{
    if (!from)
        return (struct stack_step){0};
    const struct part *part = tree->parts;
    if (from >= part[PART_BASE].first_number)
        part += from >= part[PART_EXTRA].first_number ? PART_EXTRA : PART_BASE;
    struct profile_stack stack = part->stacks[from - part->first_number];
    if (!part->labels)
        return (struct stack_step){stack.frame, stack.parent};
    return (struct stack_step){part->labels[stack.frame],
                               stack.parent ? part->first_number + stack.parent : 0};
}

struct stack_step stack_tree_step(const struct stack_tree *tree, uint32_t from)
{
    return step_from(tree, from);
}

void stack_tree_add_labels(const struct stack_tree *tree, uint32_t node, name_path *labels)
{
    /* A copy stays in registers. */
    name_path path = *labels;
    for (struct stack_step step = {.caller = node}; step.caller;) {
        step = step_from(tree, step.caller);
        vector_push(&path, step.label);
    }
    *labels = path;
}

uint32_t stack_tree_number_limit(const struct stack_tree *tree)
{
    return tree->parts[PART_EXTRA].first_number + (uint32_t)tree->extra_stacks.count;
}

/* 0 if the stack with this number has not been added. */
static uint32_t node_of(const struct stack_tree *tree, uint32_t number)
{
    const struct block *block = block_of(tree, number);
    if (block->is_node & bit_of(number))
        return number;
    return block->merged_into ? block->merged_into[number % BLOCK_NUMBERS] : 0;
}

static bool is_child(const struct stack_tree *tree, uint32_t node, uint32_t parent, uint32_t label)
{
    struct stack_step step = step_from(tree, node);
    return step.label == label && node_of(tree, step.caller) == parent;
}

static uint32_t find_child(const struct stack_tree *tree, uint32_t parent, uint32_t label)
{
    if (block_of(tree, parent + 1)->is_node & bit_of(parent + 1)) {
        struct stack_step next = step_from(tree, parent + 1);
        if (next.caller == parent && next.label == label)
            return parent + 1;
    }
    if (!(block_of(tree, parent)->is_fork & bit_of(parent)))
        return 0;
    uint32_t child = id_index_find(&tree->children, id_hash(parent, label), node,
                                   is_child(tree, node, parent, label));
    return child == ID_NONE ? 0 : child;
}

static void make_node(struct stack_tree *tree, uint32_t number, uint32_t parent)
{
    struct stack_step step = stack_tree_step(tree, number);
    block_of(tree, number)->is_node |= bit_of(number);
    if (number == parent + 1 && step.caller == parent)
        return;
    block_of(tree, parent)->is_fork |= bit_of(parent);
    (void)id_index_intern(&tree->children, id_hash(parent, step.label), number, node, false);
}

static void merge(struct stack_tree *tree, uint32_t number, uint32_t node)
{
    struct block *block = block_of(tree, number);
    if (!block->merged_into)
        block->merged_into = memory_zeroed(BLOCK_NUMBERS, sizeof(*block->merged_into));
    block->merged_into[number % BLOCK_NUMBERS] = node;
}

static void add_branch(struct stack_tree *tree, struct branch branch)
{
    block_of(tree, branch.fork)->is_fork |= bit_of(branch.fork);
    vector_push(&tree->branches, branch);
}

uint32_t stack_tree_add(struct stack_tree *tree, const struct report_source *source, uint32_t stack)
{
    const struct part *part = &tree->parts[source == &tree->report->base ? PART_BASE : PART_SOURCE];
    uint32_t node = 0;
    for (; stack && !(node = node_of(tree, part->first_number + stack));
         stack = part->stacks[stack].parent)
        vector_push(&tree->pending, stack);

    struct branch branch = {0};
    while (tree->pending.count) {
        stack = tree->pending.items[--tree->pending.count];
        uint32_t frame = part->stacks[stack].frame, number = part->first_number + stack;
        if (!part->labels[frame])
            part->labels[frame] = tree->label_of(tree->context, source, frame);
        uint32_t child = branch.length ? 0 : find_child(tree, node, part->labels[frame]);
        if (child) {
            merge(tree, number, child);
        } else {
            make_node(tree, number, node);
            branch = (struct branch){branch.length ? branch.fork : node, number, branch.length + 1};
        }
        node = child ? child : number;
    }
    if (branch.length)
        add_branch(tree, branch);
    return node;
}

uint32_t stack_tree_add_child(struct stack_tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t child = find_child(tree, parent, label);
    if (child)
        return child;
    struct part *part = &tree->parts[PART_EXTRA];
    child = part->first_number + (uint32_t)tree->extra_stacks.count;
    vector_push(&tree->extra_stacks, (struct profile_stack){parent, label});
    part->stacks = tree->extra_stacks.items;
    extend_blocks(tree, child);
    make_node(tree, child, parent);
    add_branch(tree, (struct branch){parent, child, 1});
    return child;
}

struct waiting_branch {
    const struct branch *branch;
    uint32_t fork_depth;
};

struct preorder {
    const struct stack_tree *tree;
    /* By block: how many forks the blocks before it have. That numbers the forks. */
    uint32_t *forks_before;
    /* The branches of each fork as a list from the latest, by one more than their indexes. */
    uint32_t *latest;
    uint32_t *earlier;
    /* The next one is last. */
    VECTOR(struct waiting_branch) waiting;
};

static uint32_t *latest_branch_at(const struct preorder *order, uint32_t fork)
{
    uint64_t before = block_of(order->tree, fork)->is_fork & (bit_of(fork) - 1);
    return &order->latest[order->forks_before[fork / BLOCK_NUMBERS] +
                          (uint32_t)__builtin_popcountll(before)];
}

static struct preorder list_branches(const struct stack_tree *tree)
{
    struct preorder order = {
        .tree = tree,
        .forks_before = memory_zeroed(tree->blocks.count, sizeof(uint32_t)),
        .earlier = memory_zeroed(tree->branches.count, sizeof(uint32_t)),
    };
    uint32_t fork_count = 0;
    for (size_t i = 0; i < tree->blocks.count; i++) {
        order.forks_before[i] = fork_count;
        fork_count += (uint32_t)__builtin_popcountll(tree->blocks.items[i].is_fork);
    }
    order.latest = memory_zeroed(fork_count, sizeof(uint32_t));
    for (uint32_t i = 0; i < tree->branches.count; i++) {
        uint32_t *latest = latest_branch_at(&order, tree->branches.items[i].fork);
        order.earlier[i] = *latest;
        *latest = i + 1;
    }
    return order;
}

static void queue_branches(struct preorder *order, uint32_t node, uint32_t depth)
{
    if (!(block_of(order->tree, node)->is_fork & bit_of(node)))
        return;
    for (uint32_t link = *latest_branch_at(order, node); link; link = order->earlier[link - 1]) {
        const struct branch *branch = &order->tree->branches.items[link - 1];
        __builtin_prefetch(branch);
        vector_push(&order->waiting, (struct waiting_branch){branch, depth});
    }
}

/* Within a branch each node is the first child of the one before. So a whole branch comes first,
 * and then those that start at its nodes, the deepest first. */
void stack_tree_visit(const struct stack_tree *tree, node_visitor *visit, void *context)
{
    struct preorder order = list_branches(tree);
    VECTOR(uint32_t) nodes = {0};
    queue_branches(&order, 0, 0);
    while (order.waiting.count) {
        struct waiting_branch next = order.waiting.items[--order.waiting.count];
        for (uint32_t node = next.branch->leaf; nodes.count < next.branch->length;
             node = stack_tree_step(tree, node).caller)
            vector_push(&nodes, node);
        for (uint32_t depth = next.fork_depth + 1; nodes.count; depth++) {
            uint32_t node = nodes.items[--nodes.count];
            visit(context, node, stack_tree_step(tree, node).label, depth);
            queue_branches(&order, node, depth);
        }
    }
    vector_free(&nodes);
    vector_free(&order.waiting);
    free(order.forks_before);
    free(order.latest);
    free(order.earlier);
}
