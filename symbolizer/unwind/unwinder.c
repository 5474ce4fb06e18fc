#include "symbolizer/unwind/unwinder.h"

/* Returns whether the walk goes on. */
static bool step_native_frame(const struct process_view *view, struct hotspot_walk *walk)
{
    struct walk_position *position = &walk->position;
    struct walked_stack *stack = walk->stack;
    /* A return address may already belong to the next function. */
    uint64_t address = position->registers.value[REGISTER_PC] - !position->interrupted;
    vector_push(&stack->frames, (struct walked_frame){.kind = FRAME_NATIVE, .address = address});

    const char *cause = NULL;
    enum native_step_result result =
        view->stepper
            ? view->stepper->step(view->stepper->context, walk->snapshot, position, &cause)
            : native_step(view->space, walk->snapshot, position, &cause);
    uint64_t java_sp = walk->anchor.sp;
    if (result == NATIVE_STEPPED && (!java_sp || position->registers.value[REGISTER_SP] <= java_sp))
        return true;
    if (result == NATIVE_ROOT && !java_sp)
        return false;

    if (result == NATIVE_BEYOND_COPY && walk->snapshot->stack_cut) {
        stack->truncated = true;
    } else if (view->hotspot && hotspot_skip_to_java(view->hotspot, walk)) {
        vector_push(&stack->frames,
                    (struct walked_frame){.kind = FRAME_STUB, .stub_name = UNWIND_SKIPPED_FRAMES});
        return true;
    } else {
        stack->incomplete = result == NATIVE_BEYOND_COPY ? "stack not copied"
                            : cause                      ? cause
                                                         : "entry frame";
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

void unwind(const struct process_view *view, const struct snapshot *snapshot, size_t max_depth,
            struct walked_stack *stack)
{
    struct hotspot_walk walk = {
        .snapshot = snapshot,
        .stack = stack,
        .position = {.registers = snapshot->registers, .interrupted = true},
    };
    walked_stack_clear(stack);
    for (bool more = true; more && stack->frames.count <= max_depth;) {
        uint64_t pc = walk.position.registers.value[REGISTER_PC];
        more = view->hotspot && hotspot_owns(view->hotspot, pc)
                   ? hotspot_walk(view->hotspot, &walk, max_depth)
                   : step_native_frame(view, &walk);
    }

    if (stack->frames.count > max_depth) {
        stack->frames.count = max_depth;
        stack->truncated = true;
        stack->incomplete = NULL;
    } else if (view->hotspot && !stack->truncated && !stack->incomplete) {
        drop_frames_below_java(stack);
    }
}
