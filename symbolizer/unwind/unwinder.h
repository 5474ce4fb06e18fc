/* The one unwinder: from a snapshot and a view of its process to a stack. */
#pragma once

#include "symbolizer/arch/snapshot.h"
#include "symbolizer/hotspot/hotspot.h"
#include "symbolizer/profile/walked_stack.h"
#include "symbolizer/unwind/address_space.h"
#include "symbolizer/unwind/native_step.h"

/* Stands in for `native_step`, to capture or replay what it does. */
struct native_stepper {
    enum native_step_result (*step)(void *context, const struct snapshot *snapshot,
                                    struct walk_position *position, enum cause *cause);
    void *context;
};

/* Stands in for `hotspot_walk` in all anonymous code, where there is no `hotspot`. */
struct generated_walker {
    bool (*walk)(void *context, struct hotspot_walk *walk, size_t max_depth);
    void *context;
};

struct process_view {
    struct address_space *space;
    /* NULL if the process is no JVM that we can walk. The walk then ends at the first generated
     * code, as a native frame with its address, and is incomplete. */
    struct hotspot *hotspot;
    /* These are mostly NULL. */
    const struct native_stepper *stepper;
    const struct generated_walker *generated;
};

/* The name of the stub frame that stands for native frames which had to be skipped. */
#define UNWIND_SKIPPED_FRAMES "[unknown native frames]"

/* Replaces `stack` with at most `max_depth` frames. A Java thread's stack ends at its outermost
 * Java frame; native frames between and above Java frames are kept. */
void unwind(const struct process_view *view, const struct snapshot *snapshot, size_t max_depth,
            struct walked_stack *stack);

/* How deep to unwind, so that unwind_shorten() can keep the root. */
size_t unwind_depth_for_root(size_t max_depth);
/* Leaves at most `max_depth` frames. A whole stack keeps its outermost ones too, unless that depth
 * is small; then the result is true, and the stack does not count as `truncated`. */
bool unwind_shorten(struct walked_stack *stack, size_t max_depth);
