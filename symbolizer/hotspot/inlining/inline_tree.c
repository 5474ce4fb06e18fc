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

void inline_tree_init(struct inline_tree *tree, struct callees *callees,
                      const struct nmethod *nmethod)
{
    *tree = (struct inline_tree){.callees = callees,
                                 .nmethod = nmethod,
                                 .facts = HASH_MAP_OF(struct position, struct position_facts)};
    vector_push(&tree->nodes, (struct inline_node){.address = nmethod->metadata.items[0].address});
}

void inline_tree_free(struct inline_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++)
        free(tree->nodes.items[i].bytecodes);
    vector_free(&tree->nodes);
    hash_map_free(&tree->facts);
}

static struct position_facts *facts_at(struct inline_tree *tree, struct position position)
{
    bool added;
    struct position_facts *facts = hash_map_put(&tree->facts, &position, &added);
    tree->bytes += added ? 2 * (sizeof(position) + sizeof(*facts)) : 0;
    return facts;
}

/* 0 if the tree is full. */
static uint32_t add_node(struct inline_tree *tree, struct position call, uint64_t address,
                         bool is_hidden)
{
    struct position_facts *facts = facts_at(tree, call);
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
    tree->bytes += 2 * sizeof(struct inline_node);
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

    *out = (struct position){0, chain[--depth].bytecode_index};
    while (depth--) {
        uint64_t address = nmethod->metadata.items[chain[depth].method].address;
        *out = (struct position){add_node(tree, *out, address, false), chain[depth].bytecode_index};
        if (!out->node)
            return false;
    }
    struct position_facts *facts = facts_at(tree, *out);
    facts->has_safepoint = true;
    facts->has_call |= is_call;
    return true;
}

/* Compiled code keeps what it has inlined alive, so the method of now is the one of then. */
static const struct method *find_method(struct inline_tree *tree, uint64_t address)
{
    return methods_find_current(tree->callees->methods, address);
}

const struct method *inline_tree_method(struct inline_tree *tree, uint32_t node)
{
    struct inline_node *found = &tree->nodes.items[node];
    if (!found->method)
        found->method = find_method(tree, found->address);
    return found->method;
}

bool inline_tree_read(struct inline_tree *tree, struct position position, struct bytecode *out,
                      bytecode_targets *targets)
{
    const struct method *method = inline_tree_method(tree, position.node);
    struct inline_node *node = &tree->nodes.items[position.node];
    if (!method)
        return false;
    if (!node->bytecodes) {
        node->bytecodes = memory_resize(NULL, method->code_size + 1, 1);
        if (!jvm_read(tree->callees->methods->jvm, method->code, node->bytecodes,
                      method->code_size)) {
            free(node->bytecodes);
            node->bytecodes = NULL;
            return false;
        }
        tree->bytes += method->code_size;
    }
    return bytecode_read(node->bytecodes, method->code_size, position.index, out, targets);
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
    struct callee_list found = callees_find(tree->callees, tree->nmethod, caller->method, call);
    facts_at(tree, position)->is_intrinsic = found.is_intrinsic;
    for (size_t i = 0; i < found.count; i++) {
        uint64_t address = found.addresses[i];
        const struct method *method = find_method(tree, address);
        if (method && method->code_size <= size_limit &&
            !is_recursive(tree, position.node, address))
            add_node(tree, position, address, true);
    }
}

struct position_facts inline_tree_facts(struct inline_tree *tree, struct position position,
                                        const struct bytecode *bytecode)
{
    if (bytecode->flow != BYTECODE_CALLS_KNOWN && bytecode->flow != BYTECODE_CALLS_VIRTUAL) {
        const struct position_facts *known = hash_map_find(&tree->facts, &position);
        return known ? *known : (struct position_facts){0};
    }
    struct position_facts *facts = facts_at(tree, position);
    /* A virtual call can be inlined for its usual receiver, and made for the others. */
    bool may_hide = !facts->callee && !(facts->has_call && bytecode->flow == BYTECODE_CALLS_KNOWN);
    if (!facts->was_searched && may_hide) {
        facts->was_searched = true;
        add_hidden_callees(tree, position, bytecode);
    }
    return *facts_at(tree, position);
}
