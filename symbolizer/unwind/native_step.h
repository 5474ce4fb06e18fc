/* One step from a native frame to its caller. */
#pragma once

#include "symbolizer/arch/snapshot.h"
#include "symbolizer/profile/cause.h"
#include "symbolizer/unwind/address_space.h"

enum native_step_result {
    /* `position` is now the caller's. With the next three results it is unchanged. */
    NATIVE_STEPPED,
    /* The frame is the outermost of its thread. */
    NATIVE_ROOT,
    /* The caller lies beyond the bytes that were copied. */
    NATIVE_BEYOND_COPY,
    /* `*cause` says why. */
    NATIVE_FAILED,
    /* `position` is now that of the caller's caller. The caller's own address was in a register
     * that the snapshot lacks. */
    NATIVE_SKIPPED_CALLER,
};

/* Follows the module's rule or, in generated code, a frame pointer that proves plausible. Restores
 * the callee-saved registers that it can, and keeps `registers.known` true to that. */
enum native_step_result native_step(struct address_space *space, const struct snapshot *snapshot,
                                    struct walk_position *position, enum cause *cause);

/* Follows a given rule, and checks nothing about the caller's code. */
enum native_step_result native_step_by_rule(const struct frame_rule *rule,
                                            const struct snapshot *snapshot,
                                            struct walk_position *position, enum cause *cause);
