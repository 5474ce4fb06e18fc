#include "symbolizer/views/summary/stack_facts.h"

#include "symbolizer/profile/quality.h"

#include <string.h>

struct survey {
    bool has_java;
    bool has_jvm;
    bool has_job;
};

/* Finds the frames that have a place in the facts. */
static struct survey survey_frames(const struct stack_fold *fold, struct stack_facts *facts)
{
    struct survey survey = {0};
    uint32_t callee = 0;
    bool has_java_caller = false;
    for (struct stack_step step = {.caller = facts->stack->node}; step.caller;) {
        step = stack_tree_step(fold->tree, step.caller);
        struct frame_role role = frame_roles_of(&fold->roles, step.label);
        if (role.kind == FRAME_MARKER)
            facts->marker = step.label;
        if (role.kind == FRAME_CLASS)
            facts->class = step.label;
        facts->has_gap |= role.kind == FRAME_STUB &&
                          strcmp(string_table_text(fold->names, step.label), MARKER_LEFT_OUT) == 0;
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
        survey.has_java |= is_java;
        survey.has_jvm |= role.owner == OWNER_JVM;
        survey.has_job |= role.shows_job;
        facts->is_mounted |= role.shows_mount;
    }
    return survey;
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
    bool may_have_job = survey.has_job || facts->marker || !facts->leaf ||
                        facts->nearest_owner == OWNER_APPLICATION;
    return kind >= ACTIVITY_IDLE || (!may_have_job && kind != ACTIVITY_WAIT);
}

struct stack_facts stack_facts_find(const struct stack_fold *fold,
                                    const struct stack_totals *totals,
                                    const struct stack_total *stack, bool by_weight)
{
    struct fold_cursor cursor = stack_fold_begin(fold, stack->node);
    struct stack_facts facts = {
        .stack = stack,
        .amount = by_weight ? (double)stack->tally.weight : stack->tally.count,
        .nearest_owner = cursor.nearest_owner,
        .part = part_of_leaf(fold, stack->node),
    };
    struct survey survey = survey_frames(fold, &facts);
    struct folded_frame first = stack_fold_next(fold, &cursor);
    if (facts.class && cursor.node)
        first = stack_fold_next(fold, &cursor);

    const struct activity *of_thread =
        survey.has_jvm && !survey.has_java ? find_thread_activity(fold, stack->thread) : NULL;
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
