/* The frames of a virtual thread that lie in the heap, in a list of StackChunk objects. */
#pragma once

#include "symbolizer/hotspot/layout/objects.h"
#include "symbolizer/hotspot/walk/sites.h"

/* The frames lie from `top` to `bottom`, as on a stack, but with every pointer to a frame stored as
 * a count of words from the frame's own frame pointer, or from the pointer's own slot. */
struct stack_chunk {
    uint64_t start;
    uint64_t top;
    uint64_t bottom;
    uint64_t parent;
};

bool stack_chunk_read(struct objects *objects, uint64_t object, struct stack_chunk *chunk);

struct chunk_walk {
    struct sites *sites;
    uint64_t time_ns;
    size_t max_depth;
    struct walked_stack *stack;
};

/* These append frames until there are more than `max_depth`. They fail unless that happens or they
 * reach Continuation.enter, where every continuation starts. */
/* From `newest` and its parents, as they are now. */
bool stack_chunks_add(const struct chunk_walk *walk, struct objects *objects,
                      const struct stack_chunk *newest);
/* From `snapshot.frozen`. */
bool stack_chunks_add_copies(const struct chunk_walk *walk, const struct memory_copy *copies,
                             size_t count);
