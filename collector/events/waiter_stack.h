/* The stack and the name of a thread that waits for a lock, read from the JVM as it is now. */
#pragma once

#include "collector/pipeline/sample_path.h"

/* All zeros is none. */
struct waiter_stack {
    /* Owns its name. */
    struct sampled_thread thread;
    /* Ends with the lock's class. */
    named_stack frames;
    /* As in `struct walked_stack`. */
    enum cause incomplete;
    bool truncated;
};

/* Replaces `stack`, unless the wait has ended meanwhile. */
void waiter_stack_take(struct waiter_stack *stack, const struct image_stages *stages,
                       const struct hotspot_wait *wait, uint32_t tid, uint64_t now_ns);
void waiter_stack_free(struct waiter_stack *stack);
