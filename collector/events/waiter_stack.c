#include "collector/events/waiter_stack.h"

#include "collector/events/java_trimming.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/tags.h"
#include "symbolizer/unwind/unwinder.h"

/* The snapshot has no native frames above the Java ones, so the walk must skip to those at once. */
static enum native_step_result step_unless_leaf(void *space, const struct snapshot *snapshot,
                                                struct walk_position *position, enum cause *cause)
{
    if (position->registers.value[REGISTER_PC])
        return native_step(space, snapshot, position, cause);
    *cause = CAUSE_NO_LAST_JAVA_FRAME;
    return NATIVE_FAILED;
}

static void keep(struct waiter_stack *stack, const struct image_stages *stages,
                 const struct observed_sample *sample, const struct walked_stack *walk,
                 const char *class_name)
{
    const struct snapshot *snapshot = &sample->snapshot;
    waiter_stack_free(stack);
    stack->incomplete = walk->incomplete;
    stack->truncated = walk->truncated;
    frame_namer_add_walk(stages->namer, walk, snapshot->time_ns, &stack->frames);
    frame_namer_add_name(stages->namer, class_name, FRAME_CLASS, &stack->frames);

    stack->thread = (struct sampled_thread){
        .tid = snapshot->tid,
        .name = thread_table_find(stages->threads, snapshot->tid, snapshot->time_ns)->name};
    java_process_name_thread(stages->java, sample, &stack->thread);
    stack->thread.tags = tag_reader_look(stages->tags, stages->java,
                                         hotspot_current_thread(stages->java->hotspot, snapshot),
                                         stages->batch_start_ns);
    stack->thread.name = memory_copy_text(stack->thread.name);
}

void waiter_stack_take(struct waiter_stack *stack, const struct image_stages *stages,
                       const struct hotspot_wait *wait, uint32_t tid, uint64_t now_ns)
{
    struct address_space *space = stages->image->space;
    const struct native_stepper stepper = {step_unless_leaf, space};
    const struct process_view view = {
        .space = space, .hotspot = stages->java->hotspot, .stepper = &stepper};
    struct observed_sample sample = {.inner_tid = wait->inner_tid};
    struct buffer bytes = {0};
    struct walked_stack walk = {0};
    if (hotspot_copy_waiter(view.hotspot, wait, &bytes, &sample.snapshot)) {
        sample.snapshot.time_ns = now_ns;
        sample.snapshot.tid = tid;
        size_t max_depth = stages->shared->settings->max_depth;
        unwind(&view, &sample.snapshot, unwind_depth_for_root(max_depth), &walk);
        bool has_gap = unwind_shorten(&walk, max_depth);
        java_trim_to_java(&walk);
        const char *class_name = hotspot_class_name(view.hotspot, wait->class_bits);
        if (class_name && (wait->monitor || java_trim_park(&walk)))
            keep(stack, stages, &sample, &walk, class_name);
        stack->truncated |= has_gap;
        /* Tags that were read after the wait's end are of other work. */
        bytes.count = 0;
        if (stack->thread.tags.set &&
            !hotspot_copy_waiter(view.hotspot, wait, &bytes, &sample.snapshot))
            stack->thread.tags = (struct thread_tags){.lack = TAG_READER_CAUSE_CHANGED};
    }
    vector_free(&walk.frames);
    buffer_free(&bytes);
}

void waiter_stack_free(struct waiter_stack *stack)
{
    free((char *)stack->thread.name);
    vector_free(&stack->frames);
    *stack = (struct waiter_stack){0};
}
