/* The frames of HotSpot's interpreter. The CPU's cpu_facts.h has their layout. */
#pragma once

#include "symbolizer/hotspot/walk/methods.h"

/* From the frame pointer, in bytes. This is the lowest slot that a walk reads. */
static inline int64_t interpreted_frame_bytecode(const struct jvm *jvm)
{
    return CPU_INTERPRETED_LOCALS(jvm->version) - 8;
}

struct interpreted_frame {
    const struct memory_copy *stack;
    uint64_t fp;
    /* What REGISTER_JAVA_BYTECODE holds if this frame is the one running, or 0. */
    uint64_t bytecode_register;
};

/* Appends the frame, unless its slots are not those of one method of `time_ns`. */
bool interpreted_frame_add(struct methods *methods, const struct interpreted_frame *frame,
                           uint64_t time_ns, struct walked_stack *out);
/* Appends a frame for a method that has not started yet. */
bool interpreted_frame_add_entry(struct methods *methods, uint64_t method_address, uint64_t time_ns,
                                 struct walked_stack *out);
