/* A flood through the inlined bytecodes from the landmarks before. Some steps are unlikely, such as
 * past a check that the machine code did not make. The flood takes those only while it has reached
 * none of the landmarks after. */
#include "symbolizer/hotspot/inlining/stretch.h"

#include "symbolizer/base/memory.h"

#include <sys/param.h>

enum {
    VISIT_LIMIT = 4096,
    SLOT_LIMIT = 1 << 18,
    /* Two landmarks of one bytecode this close are two of its checks, not two turns of a loop. */
    SAME_BYTECODE_BYTES = 48,
    /* So much machine code between landmarks makes one more unlikely step worth trying. */
    BYTES_PER_OBSTACLE = 20,
    OBSTACLE_LIMIT = 4,
    LANDMARK_COST = 2,
    INTRINSIC_COST = 3,
};
static const uint32_t NONE = UINT32_MAX;

struct visit {
    struct position position;
    uint32_t cost;
    /* A list in `edges`. */
    uint32_t last_edge;
    /* Its edges lead back to this bytecode of the same node, or NONE. */
    uint32_t loop_start;
    /* The previous such visit of its node plus 1, or 0. */
    uint32_t other_loop;
    uint32_t loop_depth;
    bool is_opaque;
    bool is_goal;
    bool leads_to_goal;
};

struct edge {
    uint32_t from;
    uint32_t previous;
};

struct arrival {
    uint32_t from;
    struct position position;
    uint32_t obstacles;
};

struct flood {
    struct inline_tree *tree;
    const struct landmark_list *goals;
    VECTOR(struct visit) visits;
    /* For each bytecode of the nodes that were reached: its visit plus 1, or 0. */
    VECTOR(uint16_t) slots;
    VECTOR(struct edge) edges;
    VECTOR(struct arrival) pending;
    VECTOR(struct arrival) deferred;
    VECTOR(uint32_t) unmarked;
    bytecode_targets targets;
    uint32_t obstacles;
    bool has_goal;
};

struct flood *flood_new(void)
{
    return memory_zeroed(1, sizeof(struct flood));
}

void flood_free(struct flood *flood)
{
    if (!flood)
        return;
    vector_free(&flood->visits);
    vector_free(&flood->slots);
    vector_free(&flood->edges);
    vector_free(&flood->pending);
    vector_free(&flood->deferred);
    vector_free(&flood->unmarked);
    vector_free(&flood->targets);
    free(flood);
}

static void begin(struct flood *flood, struct inline_tree *tree, const struct landmark_list *goals)
{
    flood->tree = tree;
    flood->goals = goals;
    flood->visits.count = flood->slots.count = flood->edges.count = 0;
    flood->pending.count = flood->deferred.count = 0;
    flood->obstacles = 0;
    flood->has_goal = false;
}

static void go_to(struct flood *flood, uint32_t from, struct position position, uint32_t obstacles)
{
    struct arrival arrival = {from, position, flood->obstacles + obstacles};
    if (obstacles)
        vector_push(&flood->deferred, arrival);
    else
        vector_push(&flood->pending, arrival);
}

static bool is_goal(const struct flood *flood, struct position position, bool returns)
{
    for (size_t i = 0; i < flood->goals->count; i++) {
        const struct landmark *goal = &flood->goals->items[i];
        if (goal->kind == LANDMARK_RETURN ? returns && !position.node
                                          : position_equals(goal->position, position))
            return true;
    }
    return false;
}

static void leave_call(struct flood *flood, uint32_t id, const struct bytecode *call,
                       struct position_facts facts, uint32_t obstacles)
{
    struct visit *visit = &flood->visits.items[id];
    struct position next = {visit->position.node, visit->position.index + call->length};
    for (uint32_t node = facts.callee; node; node = flood->tree->nodes.items[node].sibling)
        go_to(flood, id, (struct position){node, 0}, obstacles);
    visit->is_opaque = !facts.callee && !facts.has_call && !facts.is_intrinsic &&
                       call->flow != BYTECODE_CALLS_KNOWN;
    if (facts.is_intrinsic || visit->is_opaque)
        visit->cost = INTRINSIC_COST;
    if (facts.is_intrinsic || (call->flow == BYTECODE_CALLS_HANDLE && !facts.callee))
        go_to(flood, id, next, obstacles);
    else
        go_to(flood, id, next, facts.has_call ? 2 : 1 + obstacles);
}

/* `start` is the landmark at which the flood starts with this visit, or NULL. */
static void leave(struct flood *flood, uint32_t id, const struct landmark *start)
{
    struct inline_tree *tree = flood->tree;
    struct visit *visit = &flood->visits.items[id];
    struct position here = visit->position;
    struct bytecode bytecode;
    if (!inline_tree_read(tree, here, &bytecode, &flood->targets))
        return;
    if (!start && is_goal(flood, here, bytecode.flow == BYTECODE_RETURNS)) {
        visit->cost = LANDMARK_COST;
        visit->is_goal = flood->has_goal = true;
        return;
    }
    visit->cost = MAX(visit->cost, bytecode.cost);
    struct position_facts facts = inline_tree_facts(tree, here, &bytecode);
    uint32_t obstacles = !start && facts.has_safepoint;
    if (bytecode_is_call(&bytecode) && !(start && start->kind == LANDMARK_CALL)) {
        leave_call(flood, id, &bytecode, facts, obstacles);
    } else if (bytecode.flow == BYTECODE_RETURNS) {
        struct position call = tree->nodes.items[here.node].call;
        if (here.node && inline_tree_read(tree, call, &bytecode, NULL))
            go_to(flood, id, (struct position){call.node, call.index + bytecode.length}, 0);
    } else {
        for (size_t i = 0; i < flood->targets.count; i++) {
            uint32_t target = flood->targets.items[i];
            visit->loop_start = target <= here.index ? target : visit->loop_start;
            go_to(flood, id, (struct position){here.node, target}, obstacles);
        }
        if (bytecode.flow != BYTECODE_JUMPS)
            go_to(flood, id, (struct position){here.node, here.index + bytecode.length}, obstacles);
    }
}

static uint32_t add_visit(struct flood *flood, struct position position, uint32_t cost)
{
    vector_push(
        &flood->visits,
        (struct visit){.position = position, .cost = cost, .last_edge = NONE, .loop_start = NONE});
    return flood->visits.count - 1;
}

/* NULL if there is no bytecode. A node's link is its first slot plus 1. */
static uint16_t *slot_of(struct flood *flood, struct position position)
{
    const struct body_copy *copy = inline_tree_body(flood->tree, position.node);
    struct inline_node *node = &flood->tree->nodes.items[position.node];
    if (!copy || position.index >= copy->body.code_size)
        return NULL;
    if (!node->flood_link) {
        if (flood->slots.count > SLOT_LIMIT)
            return NULL;
        node->flood_link = flood->slots.count + 1;
        vector_extend(&flood->slots, flood->slots.count + copy->body.code_size);
    }
    return &flood->slots.items[node->flood_link - 1 + position.index];
}

/* Depth first, so that a loop's body is visited before what follows the loop. */
static void spread(struct flood *flood)
{
    while (flood->pending.count && flood->visits.count < VISIT_LIMIT) {
        struct arrival arrival = flood->pending.items[--flood->pending.count];
        uint16_t *slot = slot_of(flood, arrival.position);
        if (!slot)
            continue;
        bool is_new = !*slot;
        if (is_new)
            *slot = add_visit(flood, arrival.position, 0) + 1;
        uint32_t id = *slot - 1;
        struct visit *visit = &flood->visits.items[id];
        vector_push(&flood->edges, (struct edge){arrival.from, visit->last_edge});
        visit->last_edge = flood->edges.count - 1;
        if (is_new)
            leave(flood, id, NULL);
    }
}

static void allow_one_more_obstacle(struct flood *flood)
{
    size_t kept = 0;
    flood->obstacles++;
    for (size_t i = 0; i < flood->deferred.count; i++) {
        struct arrival arrival = flood->deferred.items[i];
        if (arrival.obstacles <= flood->obstacles)
            vector_push(&flood->pending, arrival);
        else
            flood->deferred.items[kept++] = arrival;
    }
    flood->deferred.count = kept;
    spread(flood);
}

static void mark_ways_to_goals(struct flood *flood)
{
    for (uint32_t id = 0; id < flood->visits.count; id++)
        if (flood->visits.items[id].is_goal)
            vector_push(&flood->unmarked, id);
    while (flood->unmarked.count) {
        struct visit *visit = &flood->visits.items[flood->unmarked.items[--flood->unmarked.count]];
        if (visit->leads_to_goal)
            continue;
        visit->leads_to_goal = true;
        for (uint32_t i = visit->last_edge; i != NONE; i = flood->edges.items[i].previous)
            vector_push(&flood->unmarked, flood->edges.items[i].from);
    }
}

/* The loops of its own node that `position` is in. */
static uint32_t count_loops(const struct flood *flood, struct position position)
{
    uint32_t count = 0;
    for (uint32_t link = flood->tree->nodes.items[position.node].flood_link; link;) {
        const struct visit *back = &flood->visits.items[link - 1];
        count += position.index >= back->loop_start && position.index <= back->position.index;
        link = back->other_loop;
    }
    return count;
}

static void clear_links(struct flood *flood)
{
    for (size_t i = 0; i < flood->visits.count; i++)
        flood->tree->nodes.items[flood->visits.items[i].position.node].flood_link = 0;
}

/* A loop holds all between a jump back and its target, in its method or inlined there. Each node's
 * link now starts a list of its jumps back. */
static void mark_loops(struct flood *flood)
{
    struct inline_node *nodes = flood->tree->nodes.items;
    struct visit *visits = flood->visits.items;
    bool has_loop = false;
    for (size_t i = 0; i < flood->visits.count; i++) {
        if (!visits[i].leads_to_goal || visits[i].loop_start == NONE)
            continue;
        visits[i].other_loop = nodes[visits[i].position.node].flood_link;
        nodes[visits[i].position.node].flood_link = i + 1;
        has_loop = true;
    }
    if (!has_loop)
        return;
    for (uint32_t i = 0, outer_depth = 0; i < flood->visits.count; i++) {
        uint32_t node = visits[i].position.node;
        if (!i || node != visits[i - 1].position.node)
            for (outer_depth = 0; node; node = nodes[node].call.node)
                outer_depth += count_loops(flood, nodes[node].call);
        visits[i].loop_depth = outer_depth + count_loops(flood, visits[i].position);
    }
    clear_links(flood);
}

static void finish(struct flood *flood, stretch *out)
{
    clear_links(flood);
    mark_loops(flood);
    /* A depth-first search may come upon a goal early. */
    for (int goals = 0; goals < 2; goals++) {
        for (size_t i = 0; i < flood->visits.count; i++) {
            const struct visit *visit = &flood->visits.items[i];
            if (visit->leads_to_goal && visit->cost && visit->is_goal == goals)
                vector_push(out, (struct stretch_step){visit->position, visit->cost,
                                                       visit->loop_depth, visit->is_opaque});
        }
    }
}

static bool is_followed_by_itself(const struct surroundings *around, const struct landmark *start)
{
    for (size_t i = 0; i < around->after.count && !around->loop_bytes; i++) {
        const struct landmark *goal = &around->after.items[i];
        if (goal->kind != LANDMARK_RETURN && position_equals(goal->position, start->position) &&
            start->distance_bytes + goal->distance_bytes <= SAME_BYTECODE_BYTES)
            return true;
    }
    return false;
}

static void add_landmarks(const struct landmark_list *list, stretch *out)
{
    for (size_t i = 0; i < list->count; i++)
        vector_push(out, (struct stretch_step){list->items[i].position, LANDMARK_COST, 0, false});
}

void stretch_between(struct flood *flood, struct inline_tree *tree,
                     const struct surroundings *around, stretch *out)
{
    begin(flood, tree, &around->after);
    for (size_t i = 0; i < around->before.count; i++) {
        const struct landmark *start = &around->before.items[i];
        uint32_t id = add_visit(flood, start->position, 1);
        if (is_followed_by_itself(around, start))
            flood->visits.items[id].is_goal = flood->has_goal = true;
        else
            leave(flood, id, start);
        spread(flood);
    }
    uint32_t limit = MIN(surroundings_span_bytes(around) / BYTES_PER_OBSTACLE, OBSTACLE_LIMIT);
    while (!flood->has_goal && flood->obstacles < limit)
        allow_one_more_obstacle(flood);
    mark_ways_to_goals(flood);
    finish(flood, out);
    if (!flood->has_goal) {
        add_landmarks(&around->before, out);
        add_landmarks(&around->after, out);
    }
}

void stretch_of_method(struct flood *flood, struct inline_tree *tree, stretch *out)
{
    static const struct landmark_list no_goals;
    begin(flood, tree, &no_goals);
    leave(flood, add_visit(flood, (struct position){0}, 0), NULL);
    spread(flood);
    while (flood->deferred.count && flood->visits.count < VISIT_LIMIT)
        allow_one_more_obstacle(flood);
    for (size_t i = 0; i < flood->visits.count; i++)
        flood->visits.items[i].leads_to_goal = true;
    finish(flood, out);
}
