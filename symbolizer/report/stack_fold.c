#include "symbolizer/report/stack_fold.h"

#include "symbolizer/base/buffer.h"

void stack_fold_init(struct stack_fold *fold, const struct report *report,
                     const struct stack_totals *totals)
{
    *fold = (struct stack_fold){
        .tree = totals->tree, .names = report->names, .has_idle_threads = totals->has_states};
    frame_roles_build(report, &fold->roles);
}

void stack_fold_free(struct stack_fold *fold)
{
    vector_free(&fold->roles);
}

static struct frame_role role_at(const struct stack_fold *fold, uint32_t node)
{
    return frame_roles_of(&fold->roles, stack_tree_step(fold->tree, node).label);
}

static uint32_t caller_of(const struct stack_fold *fold, uint32_t node)
{
    return stack_tree_step(fold->tree, node).caller;
}

static bool is_farther(const struct stack_fold *fold, uint32_t node, enum code_owner than)
{
    enum code_owner owner = role_at(fold, node).owner;
    return owner != OWNER_NONE && owner < than;
}

struct fold_cursor stack_fold_begin(const struct stack_fold *fold, uint32_t node)
{
    struct fold_cursor cursor = {.node = node, .is_at_leaf = true};
    for (; node && cursor.nearest_owner < OWNER_APPLICATION; node = caller_of(fold, node)) {
        enum code_owner owner = role_at(fold, node).owner;
        if (owner > cursor.nearest_owner)
            cursor.nearest_owner = owner;
    }
    return cursor;
}

static struct folded_frame take_frame(const struct stack_fold *fold, struct fold_cursor *cursor)
{
    struct stack_step step = stack_tree_step(fold->tree, cursor->node);
    cursor->node = step.caller;
    return (struct folded_frame){.label = step.label, .name = step.label};
}

static struct folded_frame fold_into(const struct stack_fold *fold, const struct activity *activity)
{
    return (struct folded_frame){string_table_add(fold->names, activity->label),
                                 .activity = activity};
}

/* The outermost says best what the thread is after: a socket read polls, and a poll sleeps. Of a
 * system call's frames, though, only an inner one has its name. */
static struct folded_frame take_activity(const struct stack_fold *fold, struct fold_cursor *cursor)
{
    struct folded_frame found = {0};
    uint32_t rest = cursor->node;
    for (uint32_t node = rest; is_farther(fold, node, OWNER_APPLICATION);) {
        struct frame_role role = role_at(fold, node);
        bool is_wrapper = role.owner == OWNER_LIBC && found.activity == &activity_of_system_call;
        bool adjoins = rest == node && (role.owner == OWNER_KERNEL || is_wrapper);
        node = caller_of(fold, node);
        if (role.activity && role.activity != found.activity)
            found = (struct folded_frame){role.activity_label, .activity = role.activity};
        if (role.activity || adjoins)
            rest = node;
    }
    if (rest == cursor->node)
        return take_frame(fold, cursor);
    if (!found.activity)
        found = fold_into(fold, &activity_of_kernel);
    /* Who called says nothing about a thread that has no work, or that is the JVM's own. */
    bool may_be_idle = fold->has_idle_threads && cursor->nearest_owner < OWNER_APPLICATION;
    if (may_be_idle && cursor->nearest_owner == OWNER_JVM && found.activity->kind == ACTIVITY_PAUSE)
        found = fold_into(fold, &activity_of_resting_jvm);
    enum activity_kind kind = found.activity->kind;
    cursor->node = (may_be_idle && kind == ACTIVITY_IDLE) || kind >= ACTIVITY_JIT ? 0 : rest;
    return found;
}

/* A run of plumbing goes by its outermost frame, which is the one that nearer code called. */
static struct folded_frame take_run(const struct stack_fold *fold, struct fold_cursor *cursor)
{
    struct folded_frame outermost = {0};
    size_t length = 0;
    for (; is_farther(fold, cursor->node, cursor->nearest_owner); length++)
        outermost = take_frame(fold, cursor);
    if (!cursor->node)
        return (struct folded_frame){0};
    if (length > 1) {
        struct buffer label = {0};
        buffer_format(&label, "[via %s]", string_table_text(fold->names, outermost.name));
        outermost.label = string_table_add(fold->names, buffer_text(&label));
        buffer_free(&label);
    }
    return outermost;
}

struct folded_frame stack_fold_next(const struct stack_fold *fold, struct fold_cursor *cursor)
{
    if (role_at(fold, cursor->node).owner == OWNER_NONE || cursor->nearest_owner == OWNER_KERNEL)
        return take_frame(fold, cursor);
    if (cursor->is_at_leaf) {
        cursor->is_at_leaf = false;
        return take_activity(fold, cursor);
    }
    return is_farther(fold, cursor->node, cursor->nearest_owner) ? take_run(fold, cursor)
                                                                 : take_frame(fold, cursor);
}
