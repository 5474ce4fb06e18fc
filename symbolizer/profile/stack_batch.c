#include "symbolizer/profile/stack_batch.h"

/* How many look-ups ahead the memory for one is asked for. */
enum { LOOKAHEAD = 32 };

void stack_batch_begin(struct stack_batch *batch, struct profile *profile)
{
    batch->profile = profile;
    batch->first_id = (uint32_t)profile->stacks.count;
    batch->stacks.count = batch->ready.count = 0;
}

void stack_batch_free(struct stack_batch *batch)
{
    vector_free(&batch->stacks);
    vector_free(&batch->ready);
}

/* The first stack with the hash is nearly always the one. */
static void prefetch_candidate(const struct profile *profile, struct profile_stack stack)
{
    uint32_t id = id_index_find(&profile->stack_ids, id_hash(stack.parent, stack.frame), at, true);
    __builtin_prefetch(&profile->stacks.items[id == ID_NONE ? 0 : id]);
}

/* Breadth first, which keeps the most look-ups apart from those that they wait for. */
static void find_known(struct stack_batch *batch)
{
    struct profile *profile = batch->profile;
    struct batched_stack *stacks = batch->stacks.items;
    uint32_t *ready = vector_reserve(&batch->ready, batch->stacks.count);
    for (size_t next = 0, asked = 0, end = batch->ready.count; next < end; next++) {
        for (; asked < end && asked < next + LOOKAHEAD; asked++) {
            const struct profile_stack *stack = &stacks[ready[asked]].stack;
            __builtin_prefetch(&profile->stacks.items[stack->parent + 1]);
            id_index_prefetch(&profile->stack_ids, id_hash(stack->parent, stack->frame));
        }
        if (next + LOOKAHEAD / 2 < asked)
            prefetch_candidate(profile, stacks[ready[next + LOOKAHEAD / 2]].stack);
        struct batched_stack *entry = &stacks[ready[next]];
        entry->id = profile_find_stack(profile, entry->stack.parent, entry->stack.frame);
        if (entry->id == ID_NONE)
            continue;
        for (uint32_t child = entry->first_child; child != ID_NONE;
             child = stacks[child].next_sibling) {
            stacks[child].stack.parent = entry->id;
            ready[end++] = child;
        }
    }
}

void stack_batch_end(struct stack_batch *batch)
{
    find_known(batch);
    for (size_t i = 0; i < batch->stacks.count; i++) {
        struct batched_stack *entry = &batch->stacks.items[i];
        if (entry->id == ID_NONE)
            entry->id =
                profile_add_stack(batch->profile, stack_batch_final_id(batch, entry->stack.parent),
                                  entry->stack.frame);
    }
}
