/* The interpreter's frame on x86-64, in words from `rbp`:
 *
 *          JDK 8               JDK 9 and later
 *     +1   return address      return address
 *      0   caller's rbp        caller's rbp
 *     -1   caller's rsp        caller's rsp
 *     -2   rsp at a call       rsp at a call
 *     -3   Method              Method
 *     -4   profile             class mirror
 *     -5   pool cache          profile
 *     -6   locals              pool cache
 *     -7   bytecode pointer    locals
 *     -8                       bytecode pointer
 */
#pragma once

#include "symbolizer/hotspot/methods.h"

enum {
    INTERPRETED_RETURN_ADDRESS = 8,
    INTERPRETED_CALLER_SP = -8,
    INTERPRETED_SP_AT_CALL = -16,
    INTERPRETED_METHOD = -24,
};

/* From `rbp`, in bytes. */
static inline int64_t interpreted_frame_locals(const struct jvm *jvm)
{
    return jvm->version == 8 ? -48 : -56;
}

/* The bytecode pointer is the lowest slot that a walk reads. */
static inline int64_t interpreted_frame_bytecode(const struct jvm *jvm)
{
    return interpreted_frame_locals(jvm) - 8;
}

struct interpreted_frame {
    const struct memory_copy *stack;
    uint64_t fp;
    /* What r13 holds if this frame is the one running, or 0. */
    uint64_t bytecode_register;
};

/* Appends the frame, unless its slots are not those of one method of `time_ns`. */
bool interpreted_frame_add(struct methods *methods, const struct interpreted_frame *frame,
                           uint64_t time_ns, struct walked_stack *out);
/* Appends a frame for a method that has not started yet. */
bool interpreted_frame_add_entry(struct methods *methods, uint64_t method_address, uint64_t time_ns,
                                 struct walked_stack *out);
