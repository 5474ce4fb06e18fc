#include "symbolizer/unwind/unwinder.h"

#include "symbolizer/profile/quality.h"
#include "symbolizer/unwind/merge.h"

#include <sys/param.h>

enum {
    ROOT_FRAMES = 128,
    LEAST_DEPTH_WITH_ROOT = 4 * ROOT_FRAMES,
    /* A frame has two words or more. */
    MOST_WALKED_FRAMES = SNAPSHOT_WHOLE_STACK_BYTES / 16,
};

static void mark_skipped_frames(struct walked_stack *stack)
{
    vector_push(&stack->frames,
                (struct walked_frame){.kind = FRAME_STUB, .stub_name = UNWIND_SKIPPED_FRAMES});
}

/* A fiber's frames end without reaching the Java code that runs it. That code's frames are in the
 * snapshot's second copy, or else above the fiber's root, where a thread's true root has none.
 * Returns whether the walk goes on there, in `*rest`. */
static bool leave_fiber(const struct process_view *view, struct hotspot_walk *walk,
                        struct snapshot *rest)
{
    const struct snapshot *snapshot = walk->snapshot;
    if (!view->hotspot || !snapshot->java_thread.size || snapshot == rest ||
        walked_stack_has_java(walk->stack))
        return false;
    *rest = *snapshot;
    rest->stack = snapshot->java_stack.size ? snapshot->java_stack : snapshot->stack;
    rest->registers.value[REGISTER_SP] =
        snapshot->java_stack.address ?: walk->position.registers.value[REGISTER_SP];
    struct hotspot_walk resumed = {.snapshot = rest, .stack = walk->stack};
    if (!hotspot_skip_to_java(view->hotspot, &resumed))
        return false;
    *walk = resumed;
    mark_skipped_frames(walk->stack);
    return true;
}

/* Whether the walk stands too far from the top of the thread's stack to be at its root. */
static bool is_far_from_top(const struct hotspot_walk *walk)
{
    const struct snapshot *snapshot = walk->snapshot;
    uint64_t sp = walk->position.registers.value[REGISTER_SP];
    uint64_t bytes_above =
        MIN(snapshot->stack.address + snapshot->stack.size - sp, snapshot->thread_pointer - sp);
    return snapshot->stack_cut || (snapshot->stack.size > SNAPSHOT_CUT_STACK_BYTES &&
                                   bytes_above > SNAPSHOT_CUT_STACK_BYTES / 2);
}

/* Returns whether the walk goes on. `*rest` is for leave_fiber. */
static bool step_native_frame(const struct process_view *view, struct hotspot_walk *walk,
                              struct snapshot *rest)
{
    struct walk_position *position = &walk->position;
    struct walked_stack *stack = walk->stack;
    /* A return address may already belong to the next function. */
    uint64_t address = position->registers.value[REGISTER_PC] - !position->interrupted;
    vector_push(&stack->frames, (struct walked_frame){.kind = FRAME_NATIVE, .address = address});

    enum cause cause = CAUSE_NONE;
    enum native_step_result result =
        view->stepper
            ? view->stepper->step(view->stepper->context, walk->snapshot, position, &cause)
            : native_step(view->space, walk->snapshot, position, &cause);
    if (result == NATIVE_SKIPPED_CALLER) {
        mark_skipped_frames(stack);
        result = NATIVE_STEPPED;
    }
    uint64_t java_sp = walk->anchor.sp;
    if (result == NATIVE_STEPPED && (!java_sp || position->registers.value[REGISTER_SP] <= java_sp))
        return true;
    bool is_root = result == NATIVE_ROOT && !java_sp;
    if ((is_root || walk->snapshot->java_stack.size) && leave_fiber(view, walk, rest))
        return true;
    /* A fiber's root, in a sample from before BPF knew the JVM. */
    if (is_root && view->hotspot && walk->snapshot->thread_pointer && is_far_from_top(walk) &&
        !walked_stack_has_java(stack))
        stack->incomplete = CAUSE_STACK_NOT_COPIED;
    if (is_root)
        return false;

    if (result == NATIVE_BEYOND_COPY && walk->snapshot->stack_cut) {
        stack->truncated = true;
    } else if (view->hotspot && hotspot_skip_to_java(view->hotspot, walk)) {
        mark_skipped_frames(stack);
        return true;
    } else {
        stack->incomplete = result == NATIVE_BEYOND_COPY ? CAUSE_STACK_NOT_COPIED
                            : cause                      ? cause
                                                         : CAUSE_ENTRY_FRAME;
    }
    return false;
}

/* A thread that native code started and attached has native frames below its Java ones. */
static void drop_frames_below_java(struct walked_stack *stack)
{
    for (size_t count = stack->frames.count; count > 0; count--) {
        if (frame_kind_is_java(stack->frames.items[count - 1].kind)) {
            stack->frames.count = count;
            return;
        }
    }
}

static void truncate_stack(struct walked_stack *stack, size_t max_depth)
{
    stack->frames.count = max_depth;
    stack->truncated = true;
    stack->incomplete = CAUSE_NONE;
}

static bool is_generated(const struct process_view *view, uint64_t pc)
{
    const struct mapping *mapping = address_space_find(view->space, pc);
    return mapping && !mapping->module && mapping_is_anonymous(mapping);
}

void unwind(const struct process_view *view, const struct snapshot *snapshot, size_t max_depth,
            struct walked_stack *stack)
{
    struct hotspot_walk walk = {
        .snapshot = snapshot,
        .stack = stack,
        .position = {.registers = snapshot->registers, .interrupted = true},
    };
    struct snapshot rest;
    walked_stack_clear(stack);
    for (bool more = true; more && stack->frames.count <= max_depth;) {
        uint64_t pc = walk.position.registers.value[REGISTER_PC];
        if (view->hotspot && hotspot_owns(view->hotspot, pc))
            more = hotspot_walk(view->hotspot, &walk, max_depth);
        else if (view->generated && is_generated(view, pc))
            more = view->generated->walk(view->generated->context, &walk, max_depth);
        else
            more = step_native_frame(view, &walk, &rest);
    }

    if (stack->frames.count > max_depth)
        truncate_stack(stack, max_depth);
    else if ((view->hotspot || view->generated) && !stack->truncated && !stack->incomplete)
        drop_frames_below_java(stack);
}

size_t unwind_depth_for_root(size_t max_depth)
{
    return max_depth >= LEAST_DEPTH_WITH_ROOT && max_depth < MOST_WALKED_FRAMES ? MOST_WALKED_FRAMES
                                                                                : max_depth;
}

bool unwind_shorten(struct walked_stack *stack, size_t max_depth)
{
    if (stack->frames.count <= max_depth)
        return false;
    if (stack->truncated || stack->incomplete || max_depth < LEAST_DEPTH_WITH_ROOT) {
        truncate_stack(stack, max_depth);
        return false;
    }
    struct walked_frame *frames = stack->frames.items, *root = frames + max_depth - ROOT_FRAMES;
    memmove(root, frames + stack->frames.count - ROOT_FRAMES, ROOT_FRAMES * sizeof(*frames));
    root[-1] = (struct walked_frame){.kind = FRAME_STUB, .stub_name = MARKER_LEFT_OUT};
    stack->frames.count = max_depth;
    return true;
}
