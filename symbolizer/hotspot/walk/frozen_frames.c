#include "symbolizer/hotspot/walk/frozen_frames.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/walk/stack_chunks.h"

#include <sys/param.h>

enum {
    WORD = 8,
    CALLEE_WORDS_LIMIT = 128,
    /* Enough to hold the carrier's frames down to the task that mounted the thread. Each mounting
     * has a new task object. */
    CARRIER_BYTES = 1024,
};

static const struct java_method ENTER_SPECIAL = {
    /* The serials of methods that were read are odd. */
    .serial = 2,
    .class_name = "jdk/internal/vm/Continuation",
    .name = "enterSpecial",
    .signature = "(Ljdk/internal/vm/Continuation;ZZ)V",
    .source_file = "Continuation.java",
    .modifiers = 0x10a,
};

/* A thawed frame's old copy lies just above the chunk's top. Its pc is right above it, or above
 * the locals of an interpreted callee, whose frame then points back to it. */
static bool has_left_copy(struct jvm *jvm, const struct blob *blob,
                          const struct stack_chunk *newest)
{
    uint64_t words[CALLEE_WORDS_LIMIT], sp = newest->top - blob->frame_bytes;
    size_t count = MIN((sp - newest->start) / WORD, ARRAY_COUNT(words));
    if (!jvm_read(jvm, sp - count * WORD, words, count * WORD))
        return false;
    for (size_t pc = count; pc-- > 2;)
        if (CPU_RETURN_ADDRESS(words[pc]) >= blob->code_start &&
            CPU_RETURN_ADDRESS(words[pc]) < blob->code_end &&
            (pc == count - 1 || pc - 1 + words[pc - 2] == count))
            return true;
    return false;
}

static bool is_frozen_too(const struct walked_stack *stack, size_t first_frozen)
{
    for (size_t i = first_frozen; first_frozen > 0 && i < stack->frames.count; i++)
        if (stack->frames.items[i].method == stack->frames.items[first_frozen - 1].method)
            return true;
    return false;
}

/* Thawing more would have put another method's frame in the place of the one that returns to the
 * barrier; or, in a recursion, a frame with other contents. */
static bool is_last_thawed(const struct frozen_walk *walk, const struct stack_chunk *newest,
                           size_t first_frozen)
{
    const struct thawed_frame *frame = &walk->callee;
    if (is_frozen_too(walk->stack, first_frozen) &&
        !threads_stack_unchanged(walk->threads, walk->snapshot, frame->address,
                                 walk->carrier_sp - frame->address))
        return false;
    if (frame->blob)
        return has_left_copy(walk->sites->blobs.jvm, frame->blob, newest);
    return frame->address &&
           threads_stack_unchanged(walk->threads, walk->snapshot,
                                   frame->address + CPU_INTERPRETED_METHOD, WORD) &&
           threads_stack_unchanged(walk->threads, walk->snapshot, frame->address, 2 * WORD);
}

static bool add_from_heap(const struct frozen_walk *walk, const struct chunk_walk *chunks)
{
    struct objects *objects = walk->threads->objects;
    const struct memory_copy *stack = &walk->snapshot->stack;
    uint64_t thread = threads_mounted(walk->threads, walk->snapshot), continuation, tail;
    struct stack_chunk newest, again;
    size_t first = walk->stack->frames.count;
    size_t carrier_bytes = MIN(CARRIER_BYTES, stack->address + stack->size - walk->carrier_sp);
    return objects_read(objects, thread, JAVA_VIRTUAL_CONTINUATION, &continuation) &&
           objects_read(objects, continuation, JAVA_CONTINUATION_TAIL, &tail) &&
           stack_chunk_read(objects, tail, &newest) && stack_chunks_add(chunks, objects, &newest) &&
           is_last_thawed(walk, &newest, first) && stack_chunk_read(objects, tail, &again) &&
           again.top == newest.top &&
           threads_stack_unchanged(walk->threads, walk->snapshot, walk->carrier_sp, carrier_bytes);
}

static size_t skip_to_bytecode(const struct walked_stack *stack, size_t index, size_t end)
{
    while (index < end && (!frame_kind_is_java(stack->frames.items[index].kind) ||
                           stack->frames.items[index].kind == FRAME_JAVA_NATIVE))
        index++;
    return index;
}

/* While the JVM freezes a thread, its thawed frames are on the stack and already in the chunk.
 * After a yield that is certain, and they are kept once. Otherwise it could also be a recursion. */
static bool drop_frames_in_both(const struct frozen_walk *walk, size_t first_frozen)
{
    struct walked_stack *stack = walk->stack;
    struct walked_frame *frames = stack->frames.items;
    size_t thawed = skip_to_bytecode(stack, 0, first_frozen), count = first_frozen - thawed;
    size_t frozen = skip_to_bytecode(stack, first_frozen, stack->frames.count);
    if (!thawed || !count || frames[0].kind != FRAME_NATIVE)
        return true;
    for (size_t i = 0; i < count && frozen + i < stack->frames.count; i++) {
        if (frames[thawed + i].method != frames[frozen + i].method)
            return true;
    }
    if (strcmp(frames[thawed].method->name, "yield0") != 0 || stack->frames.count > walk->max_depth)
        return false;
    memmove(frames + thawed, frames + frozen, (stack->frames.count - frozen) * sizeof(*frames));
    stack->frames.count -= frozen - thawed;
    return true;
}

bool frozen_frames_add(const struct frozen_walk *walk)
{
    const struct snapshot *snapshot = walk->snapshot;
    struct walked_stack *stack = walk->stack;
    const struct chunk_walk chunks = {walk->sites, snapshot->time_ns, walk->max_depth, stack};
    size_t first = stack->frames.count;
    bool whole = snapshot->frozen_count
                     ? stack_chunks_add_copies(&chunks, snapshot->frozen, snapshot->frozen_count) &&
                           drop_frames_in_both(walk, first)
                     : add_from_heap(walk, &chunks);
    if (!whole) {
        stack->frames.count = first;
        return false;
    }
    vector_push(&stack->frames,
                (struct walked_frame){.kind = FRAME_JAVA_NATIVE, .method = &ENTER_SPECIAL});
    return true;
}
