#include "symbolizer/views/summary/own_paths.h"

#include "symbolizer/base/memory.h"

struct leaf {
    uint32_t node;
    struct path_share share;
};

/* A path: so many steps of the one before it, and then so many of `names`. */
struct path {
    uint32_t shared_count;
    uint32_t new_count;
    struct path_share share;
};

/* A frame between the root and the node that is being visited. */
struct level {
    /* Of the path up to it. */
    uint32_t length;
    bool is_own;
};

struct own_paths {
    const struct stack_fold *fold;
    enum code_owner own;
    /* In preorder. */
    VECTOR(struct path) paths;
    name_path names;

    /* The rest is only until the paths are finished. */
    uint32_t stack_count;
    VECTOR(struct leaf) leaves;
    struct id_index leaf_ids;
    VECTOR(struct level) levels;
    name_path current;
    /* How many steps `current` shares with the last of `paths`. */
    uint32_t shared_count;
    /* By name. */
    bool *is_in_current;
};

struct own_paths *own_paths_new(const struct stack_fold *fold, enum code_owner own)
{
    struct own_paths *paths = memory_zeroed(1, sizeof(*paths));
    paths->fold = fold;
    paths->own = own;
    return paths;
}

void own_paths_free(struct own_paths *paths)
{
    vector_free(&paths->paths);
    vector_free(&paths->names);
    free(paths);
}

void own_paths_add(struct own_paths *paths, uint32_t node, double amount)
{
    uint32_t id = id_index_intern(&paths->leaf_ids, id_hash(node, 0), paths->leaves.count, at,
                                  paths->leaves.items[at].node == node);
    if (id == paths->leaves.count)
        vector_push(&paths->leaves, (struct leaf){.node = node});
    uint32_t number = paths->stack_count++;
    path_share_add(&paths->leaves.items[id].share, (struct path_share){amount, number, number});
}

static void add_current(struct own_paths *paths, struct path_share share)
{
    const name_path *current = &paths->current;
    vector_push(
        &paths->paths,
        (struct path){paths->shared_count, (uint32_t)current->count - paths->shared_count, share});
    for (; paths->shared_count < current->count; paths->shared_count++)
        vector_push(&paths->names, current->items[paths->shared_count]);
}

static void follow_node(void *context, uint32_t node, uint32_t name, uint32_t depth)
{
    struct own_paths *paths = context;
    name_path *current = &paths->current;
    struct level caller = paths->levels.items[depth - 1];
    while (current->count > caller.length)
        paths->is_in_current[current->items[--current->count]] = false;
    if (paths->shared_count > caller.length)
        paths->shared_count = caller.length;

    enum code_owner owner = frame_roles_of(&paths->fold->roles, name).owner;
    bool is_own = owner >= paths->own;
    if ((is_own || (caller.is_own && owner > OWNER_KERNEL)) && !paths->is_in_current[name]) {
        paths->is_in_current[name] = true;
        vector_push(current, name);
    }
    paths->levels.count = depth;
    vector_push(&paths->levels, (struct level){(uint32_t)current->count, is_own});

    uint32_t id =
        id_index_find(&paths->leaf_ids, id_hash(node, 0), at, paths->leaves.items[at].node == node);
    if (id != ID_NONE && current->count)
        add_current(paths, paths->leaves.items[id].share);
}

void own_paths_finish(struct own_paths *paths)
{
    paths->is_in_current = memory_zeroed(string_table_count(paths->fold->names), sizeof(bool));
    vector_extend(&paths->levels, 1);
    stack_tree_visit(paths->fold->tree, follow_node, paths);
    free(paths->is_in_current);
    vector_free(&paths->levels);
    vector_free(&paths->current);
    vector_free(&paths->leaves);
    id_index_free(&paths->leaf_ids);
}

/* Item 0 stands before the start of every path. */
typedef VECTOR(struct path_step) open_steps;

static void leave_until(open_steps *open, size_t length, struct path_visitor visitor)
{
    while (open->count > length + 1) {
        struct path_step *step = &open->items[--open->count];
        visitor.leave(visitor.context, step);
        path_share_add(&step[-1].share, step->share);
    }
}

void own_paths_visit(const struct own_paths *paths, struct path_visitor visitor)
{
    open_steps open = {0};
    vector_push(&open, (struct path_step){0});
    size_t next_name = 0;
    for (size_t i = 0; i < paths->paths.count; i++) {
        const struct path *path = &paths->paths.items[i];
        leave_until(&open, path->shared_count, visitor);
        for (uint32_t left = path->new_count; left > 0; left--) {
            const struct path_step *caller = &open.items[open.count - 1];
            struct path_step step = {paths->names.items[next_name++], .caller = caller->name};
            if (visitor.enter)
                step.mark = visitor.enter(visitor.context, step.name, caller->mark);
            vector_push(&open, step);
        }
        path_share_add(&open.items[open.count - 1].share, path->share);
    }
    leave_until(&open, 0, visitor);
    vector_free(&open);
}
