/* Most methods on a path only pass their samples on. So the tree is made of those where a path
 * enters or leaves the program's code, or where the samples part ways. */
#include "symbolizer/views/summary/hot_paths.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/views/summary/own_paths.h"

/* A library's code counts as the program's if less than this part reaches nearer code. */
static const double least_own_part = 0.25;
static const double least_row_part = 0.03;
/* A method only passes its samples on if one callee has this part of them. */
static const double passed_part = 0.9;

struct method {
    double total;
    /* Where it is the outermost on the path. */
    double as_entry;
    /* Its heaviest callee and caller, with the shares of those calls. */
    uint32_t callee, caller;
    struct path_share callee_share, caller_share;
    bool is_chosen;
};

struct node {
    struct path_finding row;
    uint32_t parent;
    struct path_share share;
    bool is_shown;
};

struct search {
    const struct stack_fold *fold;
    struct own_paths *paths;
    double amount;
    enum code_owner own;
    /* By name. */
    struct method *methods;
    size_t method_count;
    /* From a heavy caller and a heavy callee to their `struct path_share`. */
    struct hash_map calls;
    /* Item 0 is the root. */
    VECTOR(struct node) nodes;
    /* From a node and a name to the child. */
    struct hash_map children;
};

static bool is_own(const struct search *search, uint32_t name)
{
    return frame_roles_of(&search->fold->roles, name).owner >= search->own;
}

/* `amounts` is by the nearest owner of stacks. */
static enum code_owner choose_own(const struct search *search, const double *amounts)
{
    double nearer_amount = 0;
    enum code_owner own = OWNER_APPLICATION;
    while (own > OWNER_KERNEL && (nearer_amount += amounts[own]) < least_own_part * search->amount)
        own--;
    return own;
}

static void add_to_method(void *context, const struct path_step *step)
{
    struct search *search = context;
    search->methods[step->name].total += step->share.amount;
    if (!step->caller)
        search->methods[step->name].as_entry += step->share.amount;
}

static bool is_heavy(const struct search *search, double amount)
{
    return amount > 0 && amount >= least_row_part * search->amount;
}

static void add_to_call(void *context, const struct path_step *step)
{
    struct search *search = context;
    if (is_heavy(search, search->methods[step->caller].total) &&
        is_heavy(search, search->methods[step->name].total))
        path_share_add(hash_map_put(&search->calls, (uint32_t[]){step->caller, step->name}, NULL),
                       step->share);
}

/* Of equal calls, the one that got all its samples first. */
static bool outweighs(struct path_share share, struct path_share other)
{
    return share.amount > other.amount || (share.amount == other.amount && share.last < other.last);
}

static void find_heaviest_calls(struct search *search)
{
    own_paths_visit(search->paths, (struct path_visitor){NULL, add_to_call, search});
    size_t position = 0;
    const void *key;
    for (const struct path_share *share;
         (share = hash_map_next(&search->calls, &position, &key));) {
        const uint32_t *names = key;
        struct method *caller = &search->methods[names[0]], *callee = &search->methods[names[1]];
        if (outweighs(*share, caller->callee_share)) {
            caller->callee = names[1];
            caller->callee_share = *share;
        }
        if (outweighs(*share, callee->caller_share)) {
            callee->caller = names[0];
            callee->caller_share = *share;
        }
    }
}

static bool passes_on(const struct method *method)
{
    return method->callee_share.amount >= passed_part * method->total;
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

/* A step's mark is the node of the latest chosen method on its path. */
static uint32_t find_node(void *context, uint32_t name, uint32_t parent)
{
    struct search *search = context;
    if (!search->methods[name].is_chosen)
        return parent;
    unsigned depth = parent ? search->nodes.items[parent].row.depth + 1 : 0;
    struct node child = {{name, depth, is_own(search, name), 0}, .parent = parent};
    const uint32_t key[] = {parent, name};
    return hash_map_intern(&search->children, &search->nodes, key, child);
}

static void add_to_node(void *context, const struct path_step *step)
{
    struct search *search = context;
    if (!search->methods[step->name].is_chosen)
        return;
    struct node *node = &search->nodes.items[step->mark];
    path_share_add(&node->share, step->share);
    node->row.amount = node->share.amount;
}

static bool ranks_before(struct path_share share, struct path_share other)
{
    return share.amount > other.amount ||
           (share.amount == other.amount && share.first < other.first);
}

/* Among the nodes that are shown or not, and that have this parent unless it is UINT32_MAX. Of
 * equal ones that with the first stack, and a parent before its child. 0 if none is heavy. */
static uint32_t find_heaviest(const struct search *search, bool is_shown, uint32_t parent)
{
    const struct node *nodes = search->nodes.items;
    uint32_t best = 0;
    for (uint32_t i = 1; i < search->nodes.count; i++) {
        if (nodes[i].is_shown == is_shown && (parent == UINT32_MAX || nodes[i].parent == parent) &&
            ranks_before(nodes[i].share, nodes[best].share))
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

struct path_stack hot_paths_stack_of(const struct stack_facts *facts)
{
    bool is_program = facts->part != PART_JIT && facts->part != PART_GC;
    return (struct path_stack){is_program ? facts->active_amount : 0, facts->nearest_owner};
}

void hot_paths_find(const struct stack_fold *fold, const struct stack_total *totals,
                    const struct path_stack *stacks, size_t stack_count, uint32_t process,
                    size_t most_rows, path_findings *rows)
{
    struct search search = {
        .fold = fold,
        .method_count = string_table_count(fold->names),
        .calls = HASH_MAP_OF(uint32_t[2], struct path_share),
        .children = HASH_MAP_OF(uint32_t[2], uint32_t),
    };
    double amounts[OWNER_COUNT] = {0};
    for (size_t i = 0; i < stack_count; i++) {
        if (totals[i].process == process && stacks[i].amount > 0) {
            amounts[stacks[i].nearest_owner] += stacks[i].amount;
            search.amount += stacks[i].amount;
        }
    }
    search.own = choose_own(&search, amounts);
    search.paths = own_paths_new(fold, search.own);
    for (size_t i = 0; i < stack_count; i++) {
        if (totals[i].process == process && stacks[i].amount > 0)
            own_paths_add(search.paths, totals[i].node, stacks[i].amount);
    }
    own_paths_finish(search.paths);

    search.methods = memory_zeroed(search.method_count, sizeof(*search.methods));
    own_paths_visit(search.paths, (struct path_visitor){NULL, add_to_method, &search});
    find_heaviest_calls(&search);
    choose_methods(&search, most_rows);
    vector_push(&search.nodes, (struct node){.is_shown = true});
    own_paths_visit(search.paths, (struct path_visitor){find_node, add_to_node, &search});
    list_rows(&search, most_rows, rows);
    own_paths_free(search.paths);
    hash_map_free(&search.calls);
    hash_map_free(&search.children);
    vector_free(&search.nodes);
    free(search.methods);
}
