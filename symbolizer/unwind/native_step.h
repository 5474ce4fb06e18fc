/* One step from a native frame to its caller. */
#pragma once

#include "symbolizer/base/snapshot.h"
#include "symbolizer/unwind/address_space.h"

enum native_step_result {
    /* `position` is now the caller's. */
    NATIVE_STEPPED,
    /* The frame is the outermost of its thread. */
    NATIVE_ROOT,
    /* The caller lies beyond the bytes that were copied. */
    NATIVE_BEYOND_COPY,
    /* `*cause` says why, as in `struct walked_stack`. */
    NATIVE_FAILED,
};

/* Follows the module's call frame information, else a frame pointer that proves plausible. Restores
 * the callee-saved registers that it can, and keeps `registers.known` true to that. */
enum native_step_result native_step(struct address_space *space, const struct snapshot *snapshot,
                                    struct walk_position *position, const char **cause);
