#include "symbolizer/hotspot/inlining/inline_tree.h"

#include "symbolizer/base/memory.h"

enum {
    DEPTH_LIMIT = 64,
    NODE_LIMIT = 8192,
    /* The defaults of MaxInlineLevel, FreqInlineSize and C1MaxInlineSize. */
    HIDDEN_DEPTH_LIMIT = 15,
    C2_INLINED_BYTES = 325,
    C1_INLINED_BYTES = 35,
};

struct facts_link {
    struct position position;
    struct position_facts facts;
    uint16_t next;
};

void inline_tree_init(struct inline_tree *tree, struct callees *callees,
                      const struct nmethod *nmethod)
{
    callees_meet(callees, nmethod);
    *tree = (struct inline_tree){
        .callees = callees, .nmethod = nmethod, .generation = callees->generation};
    vector_push(&tree->nodes, (struct inline_node){.address = nmethod->metadata.items[0].address});
}

void inline_tree_free(struct inline_tree *tree)
{
    vector_free(&tree->nodes);
    vector_free(&tree->facts);
    vector_free(&tree->mentions);
}

void inline_tree_copy(struct inline_tree *copy, const struct inline_tree *tree)
{
    *copy = *tree;
    copy->nodes.items =
        memory_copy(tree->nodes.items, tree->nodes.count * sizeof(struct inline_node));
    copy->nodes.capacity = tree->nodes.count;
    copy->facts.items =
        memory_copy(tree->facts.items, tree->facts.count * sizeof(struct facts_link));
    copy->facts.capacity = tree->facts.count;
    copy->mentions = (mention_list){0};
}

size_t inline_tree_bytes(const struct inline_tree *tree)
{
    return tree->nodes.capacity * sizeof(struct inline_node) +
           tree->facts.capacity * sizeof(struct facts_link) +
           tree->mentions.capacity * sizeof(uint32_t);
}

void inline_tree_resume(struct inline_tree *tree)
{
    if (tree->generation == tree->callees->generation)
        return;
    tree->generation = tree->callees->generation;
    tree->mentions.count = 0;
    for (size_t i = 0; i < tree->nodes.count; i++)
        tree->nodes.items[i].body = NULL;
}

static uint16_t *chain_of(struct inline_tree *tree, struct position position)
{
    return &tree->chains[(position.node * 37U + position.index) % INLINE_TREE_CHAINS];
}

static struct position_facts *find_facts(struct inline_tree *tree, struct position position)
{
    for (uint16_t next = *chain_of(tree, position); next; next = tree->facts.items[next - 1].next)
        if (position_equals(tree->facts.items[next - 1].position, position))
            return &tree->facts.items[next - 1].facts;
    return NULL;
}

/* NULL if the tree is full. */
static struct position_facts *facts_at(struct inline_tree *tree, struct position position)
{
    struct position_facts *known = find_facts(tree, position);
    if (known || tree->facts.count == UINT16_MAX)
        return known;
    uint16_t *chain = chain_of(tree, position);
    vector_push(&tree->facts, (struct facts_link){.position = position, .next = *chain});
    *chain = tree->facts.count;
    return &tree->facts.items[*chain - 1].facts;
}

/* 0 if the tree is full. */
static uint32_t add_node(struct inline_tree *tree, struct position call, uint64_t address,
                         bool is_hidden)
{
    struct position_facts *facts = facts_at(tree, call);
    if (!facts)
        return 0;
    for (uint32_t node = facts->callee; node; node = tree->nodes.items[node].sibling)
        if (tree->nodes.items[node].address == address)
            return node;
    if (tree->nodes.count == NODE_LIMIT)
        return 0;
    vector_push(&tree->nodes, (struct inline_node){.call = call,
                                                   .sibling = facts->callee,
                                                   .depth = tree->nodes.items[call.node].depth + 1,
                                                   .address = address,
                                                   .is_hidden = is_hidden});
    return facts->callee = tree->nodes.count - 1;
}

bool inline_tree_add_safepoint(struct inline_tree *tree, uint32_t scope, bool is_call,
                               struct position *out)
{
    const struct nmethod *nmethod = tree->nmethod;
    struct scope chain[DEPTH_LIMIT];
    size_t depth = 0;
    for (; scope; scope = chain[depth++].caller)
        if (depth == DEPTH_LIMIT ||
            !nmethod_read_scope(nmethod, tree->callees->methods->jvm, scope, &chain[depth]))
            return false;
    if (!depth)
        return false;

    /* Neighbouring safepoints are mostly in the same calls, which saves the look-ups. */
    uint32_t last_path[DEPTH_LIMIT] = {0};
    for (uint32_t node = tree->last_node; node; node = tree->nodes.items[node].call.node)
        last_path[tree->nodes.items[node].depth] = node;
    *out = (struct position){0, chain[--depth].bytecode_index};
    for (size_t level = 1; depth--; level++) {
        uint64_t address = nmethod->metadata.items[chain[depth].method].address;
        uint32_t node = last_path[level];
        const struct inline_node *last = &tree->nodes.items[node];
        if (!node || last->address != address || !position_equals(last->call, *out))
            node = add_node(tree, *out, address, false);
        if (!node)
            return false;
        *out = (struct position){node, chain[depth].bytecode_index};
    }
    tree->last_node = out->node;
    struct position_facts *facts = facts_at(tree, *out);
    if (!facts)
        return false;
    facts->has_safepoint = true;
    facts->has_call |= is_call;
    return true;
}

/* Compiled code keeps what it has inlined alive, so the method of now is the one of then. */
const struct method *inline_tree_method(struct inline_tree *tree, uint32_t node)
{
    struct inline_node *found = &tree->nodes.items[node];
    if (!found->method)
        found->method = methods_find_current(tree->callees->methods, found->address);
    return found->method;
}

const struct body_copy *inline_tree_body(struct inline_tree *tree, uint32_t node)
{
    struct inline_node *found = &tree->nodes.items[node];
    if (!found->body)
        found->body = callees_body(tree->callees, tree->nmethod, found->address);
    return found->body;
}

bool inline_tree_read(struct inline_tree *tree, struct position position, struct bytecode *out,
                      bytecode_targets *targets)
{
    const struct body_copy *copy = inline_tree_body(tree, position.node);
    return copy &&
           bytecode_read(copy->bytecodes, copy->body.code_size, position.index, out, targets);
}

static bool is_recursive(const struct inline_tree *tree, uint32_t node, uint64_t address)
{
    for (; node; node = tree->nodes.items[node].call.node)
        if (tree->nodes.items[node].address == address)
            return true;
    return tree->nodes.items[0].address == address;
}

static void add_hidden_callees(struct inline_tree *tree, struct position position,
                               const struct bytecode *call)
{
    uint32_t size_limit = tree->nmethod->kind == FRAME_C1 ? C1_INLINED_BYTES : C2_INLINED_BYTES;
    const struct inline_node *caller = &tree->nodes.items[position.node];
    if (caller->depth >= HIDDEN_DEPTH_LIMIT)
        return;
    struct callee_list found =
        callees_find(tree->callees, tree->nmethod, &tree->mentions, &caller->body->body, call);
    find_facts(tree, position)->is_intrinsic = found.is_intrinsic;
    for (size_t i = 0; i < found.count; i++) {
        uint64_t address = found.addresses[i];
        const struct body_copy *copy = callees_body(tree->callees, tree->nmethod, address);
        uint32_t node = copy && copy->body.code_size <= size_limit &&
                                !is_recursive(tree, position.node, address)
                            ? add_node(tree, position, address, true)
                            : 0;
        if (node)
            tree->nodes.items[node].body = copy;
    }
}

static bool names_its_method(const struct bytecode *bytecode)
{
    return bytecode->flow == BYTECODE_CALLS_KNOWN || bytecode->flow == BYTECODE_CALLS_VIRTUAL;
}

bool inline_tree_copies_array(struct inline_tree *tree, struct position position)
{
    struct bytecode bytecode;
    return inline_tree_read(tree, position, &bytecode, NULL) && names_its_method(&bytecode) &&
           callees_copies_array(tree->callees, tree->nmethod,
                                &tree->nodes.items[position.node].body->body, &bytecode);
}

struct position_facts inline_tree_facts(struct inline_tree *tree, struct position position,
                                        const struct bytecode *bytecode)
{
    bool is_call = names_its_method(bytecode);
    struct position_facts *facts = is_call ? facts_at(tree, position) : find_facts(tree, position);
    if (!facts || !is_call)
        return facts ? *facts : (struct position_facts){0};
    /* A virtual call can be inlined for its usual receiver, and made for the others. */
    bool may_hide = !facts->callee && !(facts->has_call && bytecode->flow == BYTECODE_CALLS_KNOWN);
    if (facts->was_searched || !may_hide)
        return *facts;
    facts->was_searched = true;
    add_hidden_callees(tree, position, bytecode);
    return *find_facts(tree, position);
}
