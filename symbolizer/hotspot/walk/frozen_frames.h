/* The frames of a mounted virtual thread that are still in the heap.
 *
 * A virtual thread that is mounted again gets only its top frames back on the stack; the lowest of
 * them returns to a barrier, which thaws more. The rest lie in StackChunk objects, which BPF copies
 * with the sample. Without that copy they are read afterwards, and used if the thread provably has
 * neither been unmounted nor thawed anything since. */
#pragma once

#include "symbolizer/hotspot/walk/sites.h"
#include "symbolizer/hotspot/walk/threads.h"

/* The frame that returns to the barrier. */
struct thawed_frame {
    /* Its stack pointer if it is compiled, its frame pointer if it is interpreted, or 0 if it is
     * not built yet. */
    uint64_t address;
    /* NULL unless it is compiled. */
    const struct blob *blob;
};

struct frozen_walk {
    struct sites *sites;
    struct threads *threads;
    const struct snapshot *snapshot;
    struct thawed_frame callee;
    /* Where the carrier thread's own frames start. */
    uint64_t carrier_sp;
    size_t max_depth;
    struct walked_stack *stack;
};

/* Appends the frozen frames and Continuation.enterSpecial, or nothing. */
bool frozen_frames_add(const struct frozen_walk *walk);
