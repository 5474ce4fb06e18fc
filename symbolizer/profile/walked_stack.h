/* A user-mode stack as a walk or the agent gives it, before it is named and interned. */
#pragma once

#include "symbolizer/base/vector.h"
#include "symbolizer/profile/cause.h"
#include "symbolizer/profile/frame_kind.h"

#include <stdint.h>

/* All text is valid UTF-8 and never NULL. */
struct java_method {
    /* Stands for these names for good: its source never gives it to another method. Never 0. */
    uint64_t serial;
    /* With slashes: `java/lang/String`. */
    const char *class_name;
    const char *name;
    const char *signature;
    const char *source_file;
    uint32_t modifiers;
};

/* The pointers hold until the next call that reads more from the same source. */
struct walked_frame {
    enum frame_kind kind;
    /* Java frames: the source line, or 0. */
    uint32_t line;
    /* Native frames: a virtual address inside the instruction that was running or calling. The
     * same for the innermost frame of compiled code that may not be at a safepoint; else 0. */
    uint64_t address;
    /* Java frames. */
    const struct java_method *method;
    /* Stubs. */
    const char *stub_name;
};

struct walked_stack {
    /* The leaf comes first. */
    VECTOR(struct walked_frame) frames;
    /* Why the true root was not reached, if it was not. */
    enum cause incomplete;
    /* The walk stopped at a limit on depth or on the bytes copied. */
    bool truncated;
    /* Which inlined methods the innermost Java frames show is an estimate. The innermost may also
     * have been one of `suspects`, which has the likeliest first. */
    bool is_approximate;
    const struct java_method *const *suspects;
    size_t suspect_count;
};

static inline void walked_stack_clear(struct walked_stack *stack)
{
    stack->frames.count = 0;
    stack->incomplete = CAUSE_NONE;
    stack->truncated = false;
    stack->is_approximate = false;
    stack->suspect_count = 0;
}
