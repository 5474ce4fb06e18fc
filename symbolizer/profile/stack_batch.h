/* Adds many stacks to a profile at once, with the ids that profile_add_stack would give them one by
 * one. In a large profile each look-up misses the processor's cache, and needs the result of the
 * one before. A batch looks along all its branches at once, so that the misses overlap.
 *
 * Until the batch ends, its stacks have provisional ids, which follow those of the profile. Nothing
 * else may add stacks meanwhile. All zeros is a batch that has not begun. */
#pragma once

#include "symbolizer/profile/profile.h"

struct batched_stack {
    /* Its parent's id may be provisional. */
    struct profile_stack stack;
    /* Indexes in the batch, or ID_NONE. */
    uint32_t first_child;
    uint32_t next_sibling;
    /* In the profile, once it is known. */
    uint32_t id;
};

struct stack_batch {
    struct profile *profile;
    /* The first provisional one. */
    uint32_t first_id;
    VECTOR(struct batched_stack) stacks;
    /* The indexes of those whose parent is known to be in the profile. */
    VECTOR(uint32_t) ready;
};

void stack_batch_begin(struct stack_batch *batch, struct profile *profile);
void stack_batch_end(struct stack_batch *batch);
void stack_batch_free(struct stack_batch *batch);

/* Returns a provisional id. `frame` is best its own stand-in. */
static inline uint32_t stack_batch_add(struct stack_batch *batch, uint32_t parent, uint32_t frame)
{
    uint32_t index = (uint32_t)batch->stacks.count, sibling = ID_NONE;
    if (parent < batch->first_id) {
        vector_push(&batch->ready, index);
    } else {
        sibling = batch->stacks.items[parent - batch->first_id].first_child;
        batch->stacks.items[parent - batch->first_id].first_child = index;
    }
    vector_reserve(&batch->stacks, batch->stacks.count + 1);
    batch->stacks.items[batch->stacks.count++] =
        (struct batched_stack){{parent, frame}, ID_NONE, sibling, ID_NONE};
    return batch->first_id + index;
}

/* These take an id that may be provisional. */
static inline uint32_t stack_batch_leaf_frame(const struct stack_batch *batch, uint32_t id)
{
    return id < batch->first_id ? batch->profile->stacks.items[id].frame
                                : batch->stacks.items[id - batch->first_id].stack.frame;
}

/* After the batch has ended. */
static inline uint32_t stack_batch_final_id(const struct stack_batch *batch, uint32_t id)
{
    return id < batch->first_id ? id : batch->stacks.items[id - batch->first_id].id;
}
