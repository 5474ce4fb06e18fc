/* The methods that one compiled method has inlined: those that its scopes name, and those that only
 * its bytecodes lead to, which are found when first asked for. */
#pragma once

#include "symbolizer/hotspot/inlining/callees.h"

/* A bytecode in one inlined copy of a method. Node 0 is the compiled method itself. */
struct position {
    uint16_t node;
    uint16_t index;
};

static inline bool position_equals(struct position one, struct position other)
{
    return one.node == other.node && one.index == other.index;
}

struct inline_node {
    /* The call that it replaces. */
    struct position call;
    /* The next node for the same call, or 0. */
    uint16_t sibling;
    uint8_t depth;
    /* No scope names it. */
    bool is_hidden;
    /* For stretch.c, which leaves it 0. */
    uint32_t flood_link;
    uint64_t address;
    /* Both NULL until needed, or if they cannot be read. */
    const struct method *method;
    const struct body_copy *body;
};

struct position_facts {
    /* The first node that is inlined here, or 0. */
    uint16_t callee;
    /* The machine code has a safepoint for it, and that is a call which returns. */
    bool has_safepoint;
    bool has_call;
    bool is_intrinsic;
    bool was_searched;
};

enum { INLINE_TREE_CHAINS = 256 };

struct inline_tree {
    struct callees *callees;
    const struct nmethod *nmethod;
    VECTOR(struct inline_node) nodes;

    /* Private. Hundreds of trees are kept, and their facts would take four times as much in a hash
     * map. So they form chains, which hold indexes plus 1. */
    VECTOR(struct facts_link) facts;
    uint16_t chains[INLINE_TREE_CHAINS];
    mention_list mentions;
    /* Of `callees`, for `mentions` and the nodes' bodies. */
    uint32_t generation;
    /* The node that the last safepoint was in. */
    uint32_t last_node;
};

void inline_tree_init(struct inline_tree *tree, struct callees *callees,
                      const struct nmethod *nmethod);
void inline_tree_free(struct inline_tree *tree);
/* To be freed like any other. */
void inline_tree_copy(struct inline_tree *copy, const struct inline_tree *tree);
size_t inline_tree_bytes(const struct inline_tree *tree);
/* Call this before using a tree again, since `callees` may have been emptied. */
void inline_tree_resume(struct inline_tree *tree);

/* Adds the methods of a safepoint's scope. False if that cannot be decoded. */
bool inline_tree_add_safepoint(struct inline_tree *tree, uint32_t scope, bool is_call,
                               struct position *out);

/* NULL if it cannot be read. */
const struct method *inline_tree_method(struct inline_tree *tree, uint32_t node);
const struct body_copy *inline_tree_body(struct inline_tree *tree, uint32_t node);
/* As bytecode_read. */
bool inline_tree_read(struct inline_tree *tree, struct position position, struct bytecode *out,
                      bytecode_targets *targets);
/* `bytecode` is the one at `position`. This can add nodes. */
struct position_facts inline_tree_facts(struct inline_tree *tree, struct position position,
                                        const struct bytecode *bytecode);
/* As callees_copies_array, for any bytecode. */
bool inline_tree_copies_array(struct inline_tree *tree, struct position position);
