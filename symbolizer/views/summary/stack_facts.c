#include "symbolizer/views/summary/stack_facts.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/quality.h"

#include <string.h>

/* What a stack has anywhere between its leaf and its root. */
enum {
    IS_SURVEYED = 1,
    HAS_JAVA = 2,
    HAS_JVM = 4,
    HAS_JOB = 8,
    HAS_MOUNT = 16,
    HAS_GAP = 32,
    HAS_MARKER_OR_CLASS = 64,
};

struct survey {
    uint8_t flags;
    uint8_t nearest_owner;
};

void stack_surveyor_init(struct stack_surveyor *surveyor, const struct stack_fold *fold)
{
    *surveyor = (struct stack_surveyor){
        .fold = fold,
        .surveys = memory_zeroed(stack_tree_number_limit(fold->tree), sizeof(struct survey)),
    };
    surveyor->surveys[0].flags = IS_SURVEYED;
}

void stack_surveyor_free(struct stack_surveyor *surveyor)
{
    free(surveyor->surveys);
    vector_free(&surveyor->pending);
}

static struct survey add_frame(const struct stack_fold *fold, struct survey survey, uint32_t name)
{
    struct frame_role role = frame_roles_of(&fold->roles, name);
    if (role.kind == FRAME_MARKER || role.kind == FRAME_CLASS)
        survey.flags |= HAS_MARKER_OR_CLASS;
    if (role.kind == FRAME_STUB &&
        strcmp(string_table_text(fold->names, name), MARKER_LEFT_OUT) == 0)
        survey.flags |= HAS_GAP;
    if (role.owner != OWNER_NONE)
        survey.flags |= (frame_kind_is_java(role.kind) ? HAS_JAVA : 0) |
                        (role.owner == OWNER_JVM ? HAS_JVM : 0) | (role.shows_job ? HAS_JOB : 0) |
                        (role.shows_mount ? HAS_MOUNT : 0);
    if (role.owner > survey.nearest_owner)
        survey.nearest_owner = role.owner;
    return survey;
}

/* Afterwards each of the stack's callers has its survey too. */
static struct survey survey_stack(struct stack_surveyor *surveyor, uint32_t node)
{
    const struct stack_fold *fold = surveyor->fold;
    for (; !surveyor->surveys[node].flags; node = stack_tree_step(fold->tree, node).caller)
        vector_push(&surveyor->pending, node);
    struct survey survey = surveyor->surveys[node];
    while (surveyor->pending.count) {
        node = surveyor->pending.items[--surveyor->pending.count];
        survey = add_frame(fold, survey, stack_tree_step(fold->tree, node).label);
        surveyor->surveys[node] = survey;
    }
    return survey;
}

/* Finds the frames that have a place in the facts. */
static void find_frames(const struct stack_surveyor *surveyor, struct stack_facts *facts)
{
    const struct stack_fold *fold = surveyor->fold;
    uint32_t callee = 0;
    bool has_java_caller = false;
    for (struct stack_step step = {.caller = facts->stack->node}; step.caller;) {
        /* The caller is found last, and only these can change the facts after it. */
        unsigned wanted = HAS_MARKER_OR_CLASS | (has_java_caller ? 0 : HAS_JAVA);
        if (facts->caller && !(surveyor->surveys[step.caller].flags & wanted))
            return;
        step = stack_tree_step(fold->tree, step.caller);
        struct frame_role role = frame_roles_of(&fold->roles, step.label);
        if (role.kind == FRAME_MARKER)
            facts->marker = step.label;
        if (role.kind == FRAME_CLASS)
            facts->class = step.label;
        if (role.owner == OWNER_NONE)
            continue;
        bool is_java = frame_kind_is_java(role.kind), is_near = role.owner == facts->nearest_owner;
        if (is_near && !facts->site) {
            facts->site = step.label;
            facts->call = callee;
        }
        if (is_near && (facts->leaf || facts->class) && !has_java_caller &&
            (is_java || !facts->caller)) {
            facts->caller = step.label;
            has_java_caller = is_java;
        }
        facts->leaf = facts->leaf ?: step.label;
        callee = role.owner == OWNER_KERNEL ? 0 : step.label;
    }
}

/* libc works for whoever called it. */
static enum time_part part_of_leaf(const struct stack_fold *fold, uint32_t node)
{
    enum time_part part = PART_UNKNOWN;
    for (struct stack_step step = {.caller = node}; step.caller;) {
        step = stack_tree_step(fold->tree, step.caller);
        struct frame_role role = frame_roles_of(&fold->roles, step.label);
        bool is_generated = frame_kind_is_java(role.kind) || role.kind == FRAME_STUB ||
                            role.kind == FRAME_FOREIGN_JIT;
        if (role.owner == OWNER_KERNEL)
            return PART_KERNEL;
        if (role.is_guessed)
            return part;
        if (is_generated)
            return part == PART_UNKNOWN ? PART_APPLICATION : part;
        if (role.owner == OWNER_JVM)
            return PART_JVM;
        if (role.owner > OWNER_JVM)
            return PART_NATIVE;
        if (role.owner == OWNER_LIBC)
            part = PART_NATIVE;
    }
    return part;
}

static const struct activity *find_thread_activity(const struct stack_fold *fold, uint32_t thread)
{
    const char *label = string_table_text(fold->names, thread);
    return activity_of_thread(label + (*label == '['));
}

/* A library's own thread that sleeps has nothing to do, unless it is held up. */
static bool is_idle_if_asleep(const struct stack_facts *facts, const struct activity *activity,
                              struct survey survey)
{
    enum activity_kind kind = activity ? activity->kind : ACTIVITY_WORK;
    /* An incomplete stack may have lost the application's frames. */
    bool may_have_job = (survey.flags & HAS_JOB) || facts->marker || !facts->leaf ||
                        facts->nearest_owner == OWNER_APPLICATION;
    return kind >= ACTIVITY_IDLE || (!may_have_job && kind != ACTIVITY_WAIT);
}

struct stack_facts stack_facts_find(struct stack_surveyor *surveyor,
                                    const struct stack_totals *totals,
                                    const struct stack_total *stack, bool by_weight)
{
    const struct stack_fold *fold = surveyor->fold;
    struct survey survey = survey_stack(surveyor, stack->node);
    struct fold_cursor cursor = {stack->node, survey.nearest_owner, .is_at_leaf = true};
    struct stack_facts facts = {
        .stack = stack,
        .amount = by_weight ? (double)stack->tally.weight : stack->tally.count,
        .nearest_owner = cursor.nearest_owner,
        .part = part_of_leaf(fold, stack->node),
        .is_mounted = survey.flags & HAS_MOUNT,
        .has_gap = survey.flags & HAS_GAP,
    };
    find_frames(surveyor, &facts);
    struct folded_frame first = stack_fold_next(fold, &cursor);
    if (facts.class && cursor.node)
        first = stack_fold_next(fold, &cursor);

    const struct activity *of_thread = (survey.flags & (HAS_JVM | HAS_JAVA)) == HAS_JVM
                                           ? find_thread_activity(fold, stack->thread)
                                           : NULL;
    if (of_thread)
        first = (struct folded_frame){string_table_add(fold->names, of_thread->label),
                                      .activity = of_thread};
    facts.folded_leaf = first.label;
    facts.is_activity = first.activity;
    if (first.activity && first.activity->kind >= ACTIVITY_JIT) {
        facts.part = first.activity->kind == ACTIVITY_JIT ? PART_JIT : PART_GC;
        facts.site = first.label;
        facts.call = facts.caller = 0;
    }

    double asleep_count = stack_totals_states(totals, stack).of[THREAD_SLEEPING];
    bool is_idle = asleep_count > 0 && is_idle_if_asleep(&facts, first.activity, survey);
    facts.active_amount = facts.amount * (is_idle ? 1 - asleep_count / stack->tally.count : 1);
    return facts;
}
