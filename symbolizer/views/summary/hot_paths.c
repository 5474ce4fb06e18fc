/* A stack's path is the program's own frames, and the frames of libraries that those called.
 * Most methods on a path only pass their samples on. So the tree is made of those where a path
 * enters or leaves the program's code, or where the samples part ways. */
#include "symbolizer/views/summary/hot_paths.h"

#include "symbolizer/base/memory.h"

/* A library's code counts as the program's if less than this part reaches nearer code. */
static const double least_own_part = 0.25;
static const double least_row_part = 0.03;
/* A method only passes its samples on if one callee has this part of them. */
static const double passed_part = 0.9;

struct method {
    double total;
    /* Where it is the outermost on the path. */
    double as_entry;
    /* Its heaviest callee and caller, with the amounts of those calls. */
    uint32_t callee, caller;
    double callee_amount, caller_amount;
    /* The number of the last path that was seen to hold it. */
    size_t last_path;
    bool is_chosen;
};

struct node {
    struct path_finding row;
    uint32_t parent;
    bool is_shown;
};

struct search {
    const struct stack_fold *fold;
    VECTOR(const struct stack_facts *) stacks;
    double amount;
    enum code_owner own;
    /* By name. */
    struct method *methods;
    size_t method_count;
    name_path path;
    size_t path_count;
    /* Item 0 is the root. */
    VECTOR(struct node) nodes;
};

static bool is_own(const struct search *search, uint32_t name)
{
    return frame_roles_of(&search->fold->roles, name).owner >= search->own;
}

static enum code_owner choose_own(const struct search *search)
{
    double amounts[OWNER_COUNT] = {0}, nearer_amount = 0;
    for (size_t i = 0; i < search->stacks.count; i++)
        amounts[search->stacks.items[i]->nearest_owner] += search->stacks.items[i]->active_amount;
    enum code_owner own = OWNER_APPLICATION;
    while (own > OWNER_KERNEL && (nearer_amount += amounts[own]) < least_own_part * search->amount)
        own--;
    return own;
}

/* From the root, with each method only where it first comes. */
static const name_path *read_path(struct search *search, const struct stack_facts *facts)
{
    name_path *path = &search->path;
    path->count = 0;
    uint32_t call = 0;
    for (struct stack_step step = {.caller = facts->stack->node}; step.caller;) {
        step = stack_tree_step(search->fold->tree, step.caller);
        if (!is_own(search, step.label)) {
            bool is_code = frame_roles_of(&search->fold->roles, step.label).owner > OWNER_KERNEL;
            call = is_code ? step.label : 0;
            continue;
        }
        if (call)
            vector_push(path, call);
        call = 0;
        vector_push(path, step.label);
    }
    name_path_reverse(path, 0);
    size_t kept = 0;
    search->path_count++;
    for (size_t i = 0; i < path->count; i++) {
        struct method *method = &search->methods[path->items[i]];
        if (method->last_path != search->path_count)
            path->items[kept++] = path->items[i];
        method->last_path = search->path_count;
    }
    path->count = kept;
    return path;
}

static void sum_methods(struct search *search)
{
    for (size_t i = 0; i < search->stacks.count; i++) {
        const name_path *path = read_path(search, search->stacks.items[i]);
        double amount = search->stacks.items[i]->active_amount;
        for (size_t at = 0; at < path->count; at++)
            search->methods[path->items[at]].total += amount;
        if (path->count)
            search->methods[path->items[0]].as_entry += amount;
    }
}

static bool is_heavy(const struct search *search, double amount)
{
    return amount > 0 && amount >= least_row_part * search->amount;
}

static void sum_calls(struct search *search)
{
    struct hash_map calls = HASH_MAP_OF(uint32_t[2], double);
    for (size_t i = 0; i < search->stacks.count; i++) {
        const name_path *path = read_path(search, search->stacks.items[i]);
        for (size_t at = 0; at + 1 < path->count; at++) {
            struct method *caller = &search->methods[path->items[at]];
            struct method *callee = &search->methods[path->items[at + 1]];
            if (!is_heavy(search, caller->total) || !is_heavy(search, callee->total))
                continue;
            double *amount = hash_map_put(&calls, &path->items[at], NULL);
            *amount += search->stacks.items[i]->active_amount;
            if (*amount > caller->callee_amount) {
                caller->callee = path->items[at + 1];
                caller->callee_amount = *amount;
            }
            if (*amount > callee->caller_amount) {
                callee->caller = path->items[at];
                callee->caller_amount = *amount;
            }
        }
    }
    hash_map_free(&calls);
}

static bool passes_on(const struct method *method)
{
    return method->callee_amount >= passed_part * method->total;
}

static double interest_of(const struct search *search, uint32_t name)
{
    const struct method *method = &search->methods[name];
    if (method->is_chosen || !is_heavy(search, method->total))
        return 0;
    if (!passes_on(method))
        return method->total;
    if (!is_own(search, name))
        return 0;
    bool leaves_program =
        !is_own(search, method->callee) && !passes_on(&search->methods[method->callee]);
    if (leaves_program || method->as_entry > method->total / 2)
        return method->total;
    bool begins_branch = !passes_on(&search->methods[method->caller]);
    return method->total * (begins_branch ? 0.5 : 0.1);
}

static void choose_methods(struct search *search, size_t count)
{
    while (count-- > 0) {
        uint32_t best = 0;
        for (uint32_t name = 1; name < search->method_count; name++) {
            if (interest_of(search, name) > interest_of(search, best))
                best = name;
        }
        search->methods[best].is_chosen = true;
    }
}

static void build_tree(struct search *search)
{
    struct hash_map indexes = HASH_MAP_OF(uint32_t[2], uint32_t);
    vector_push(&search->nodes, (struct node){.is_shown = true});
    for (size_t i = 0; i < search->stacks.count; i++) {
        const name_path *path = read_path(search, search->stacks.items[i]);
        uint32_t node = 0;
        for (size_t at = 0; at < path->count; at++) {
            uint32_t name = path->items[at], key[] = {node, name};
            if (!search->methods[name].is_chosen)
                continue;
            unsigned depth = node ? search->nodes.items[node].row.depth + 1 : 0;
            struct node child = {{name, depth, is_own(search, name), 0}, node, false};
            node = hash_map_intern(&indexes, &search->nodes, key, child);
            search->nodes.items[node].row.amount += search->stacks.items[i]->active_amount;
        }
    }
    hash_map_free(&indexes);
}

/* Among the nodes that are shown or not, and that have this parent unless it is UINT32_MAX. Of
 * equal ones the first, which is a parent before its child. 0 if none is heavy. */
static uint32_t find_heaviest(const struct search *search, bool is_shown, uint32_t parent)
{
    const struct node *nodes = search->nodes.items;
    uint32_t best = 0;
    for (uint32_t i = 1; i < search->nodes.count; i++) {
        if (nodes[i].is_shown == is_shown && (parent == UINT32_MAX || nodes[i].parent == parent) &&
            nodes[i].row.amount > nodes[best].row.amount)
            best = i;
    }
    return is_heavy(search, nodes[best].row.amount) ? best : 0;
}

static void list_rows(struct search *search, size_t most_rows, path_findings *rows)
{
    while (most_rows-- > 0)
        search->nodes.items[find_heaviest(search, false, UINT32_MAX)].is_shown = true;
    for (uint32_t node = 0;;) {
        uint32_t child = find_heaviest(search, true, node);
        if (!child && !node)
            return;
        if (child) {
            vector_push(rows, search->nodes.items[child].row);
            search->nodes.items[child].is_shown = false;
        }
        node = child ?: search->nodes.items[node].parent;
    }
}

void hot_paths_find(const struct stack_fold *fold, const struct stack_facts *stacks,
                    size_t stack_count, uint32_t process, size_t most_rows, path_findings *rows)
{
    struct search search = {.fold = fold, .method_count = string_table_count(fold->names)};
    for (const struct stack_facts *facts = stacks; facts < stacks + stack_count; facts++) {
        if (facts->stack->process == process && facts->active_amount > 0 &&
            facts->part != PART_JIT && facts->part != PART_GC) {
            vector_push(&search.stacks, facts);
            search.amount += facts->active_amount;
        }
    }
    search.own = choose_own(&search);
    search.methods = memory_zeroed(search.method_count, sizeof(*search.methods));
    sum_methods(&search);
    sum_calls(&search);
    choose_methods(&search, most_rows);
    build_tree(&search);
    list_rows(&search, most_rows, rows);
    vector_free(&search.nodes);
    vector_free(&search.path);
    vector_free(&search.stacks);
    free(search.methods);
}
