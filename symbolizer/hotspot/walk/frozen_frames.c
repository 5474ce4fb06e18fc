#include "symbolizer/hotspot/walk/frozen_frames.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/walk/interpreted_frame.h"

#include <sys/param.h>

enum {
    WORD = 8,
    CHUNK_LIMIT = 256,
    CALLEE_WORDS_LIMIT = 128,
    CHUNK_WORDS_LIMIT = 1 << 16,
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

/* A StackChunk's frames lie from `top` to `bottom`, as on a stack, but with every pointer to a
 * frame stored as a count of words from the frame's own frame pointer, or from the pointer's own
 * slot. */
struct chunk {
    uint64_t start;
    uint64_t top;
    uint64_t bottom;
    uint64_t parent;
};

static bool read_chunk(struct objects *objects, uint64_t object, struct chunk *chunk)
{
    uint64_t top, bottom;
    if (!objects_read(objects, object, JAVA_CHUNK_SP, &top) ||
        !objects_read(objects, object, JAVA_CHUNK_BOTTOM, &bottom) ||
        !objects_read(objects, object, JAVA_CHUNK_PARENT, &chunk->parent))
        return false;
    chunk->start = object + objects_instance_size(objects, object);
    chunk->top = chunk->start + MIN(top, bottom) * WORD;
    chunk->bottom = chunk->start + bottom * WORD;
    return chunk->bottom - chunk->top <= CHUNK_WORDS_LIMIT * WORD;
}

static uint64_t word_at(const struct memory_copy *frames, uint64_t address)
{
    uint64_t word = 0;
    memory_copy_read(frames, address, &word, sizeof(word));
    return word;
}

/* A frame's return address lies below `sp`. A compiled frame starts at `own_sp`, above the room
 * that an interpreted callee took for its locals. */
struct frozen_position {
    uint64_t sp;
    uint64_t own_sp;
};

static bool step_interpreted(const struct frozen_walk *walk, const struct memory_copy *frames,
                             struct frozen_position *position)
{
    uint64_t link = position->sp - 2 * WORD, end = frames->address + frames->size;
    struct interpreted_frame frame = {frames, .fp = link + word_at(frames, link) * WORD};
    if (frame.fp < position->sp ||
        !interpreted_frame_add(&walk->sites->methods, &frame, walk->snapshot->time_ns, walk->stack))
        return false;
    int64_t locals_slot = CPU_INTERPRETED_LOCALS(walk->sites->blobs.jvm->version);
    uint64_t locals = frame.fp + word_at(frames, frame.fp + locals_slot) * WORD;
    position->own_sp = frame.fp + word_at(frames, frame.fp + CPU_INTERPRETED_SENDER_SP) * WORD;
    position->sp = locals + WORD >= end ? end : frame.fp + 2 * WORD;
    return true;
}

static bool step_frozen(const struct frozen_walk *walk, const struct memory_copy *frames,
                        struct frozen_position *position)
{
    uint64_t time_ns = walk->snapshot->time_ns, end = frames->address + frames->size;
    struct site site;
    if (!sites_find(walk->sites, CPU_RETURN_ADDRESS(word_at(frames, position->sp - WORD)), false,
                    time_ns, &site))
        return false;
    if (site.kind == SITE_INTERPRETED)
        return step_interpreted(walk, frames, position);
    if (site.kind == SITE_DEOPTIMISED) {
        uint64_t pc = word_at(frames, position->own_sp + site.blob->nmethod.original_pc_offset);
        if (!sites_find(walk->sites, pc, false, time_ns, &site))
            return false;
    }
    uint64_t next = position->own_sp + site.blob->frame_bytes;
    if (site.kind != SITE_FIXED_FRAME || !site.is_return_point || next <= position->sp)
        return false;
    sites_add_frames(walk->sites, &site, walk->stack);
    position->sp = position->own_sp = next >= end - 2 * WORD ? end : next;
    return true;
}

static bool add_chunk(const struct frozen_walk *walk, const struct chunk *chunk)
{
    uint64_t start = chunk->top - 2 * WORD;
    uint8_t *bytes = memory_resize(NULL, chunk->bottom - start, 1);
    const struct memory_copy frames = {start, bytes, chunk->bottom - start};
    struct frozen_position position = {chunk->top, chunk->top};
    bool good = jvm_read(walk->sites->blobs.jvm, start, bytes, frames.size);
    while (good && position.sp < chunk->bottom && walk->stack->frames.count <= walk->max_depth)
        good = step_frozen(walk, &frames, &position);
    free(bytes);
    return good;
}

/* A thawed frame's old copy lies just above the chunk's top. Its pc is right above it, or above
 * the locals of an interpreted callee, whose frame then points back to it. */
static bool has_left_copy(struct jvm *jvm, const struct blob *blob, const struct chunk *newest)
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
static bool is_last_thawed(const struct frozen_walk *walk, const struct chunk *newest,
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

static bool add_chunks(const struct frozen_walk *walk)
{
    struct objects *objects = walk->threads->objects;
    const struct memory_copy *stack = &walk->snapshot->stack;
    uint64_t thread = threads_mounted(walk->threads, walk->snapshot), continuation, tail;
    struct chunk newest, again;
    if (!objects_read(objects, thread, JAVA_VIRTUAL_CONTINUATION, &continuation) ||
        !objects_read(objects, continuation, JAVA_CONTINUATION_TAIL, &tail) ||
        !read_chunk(objects, tail, &newest))
        return false;

    size_t first = walk->stack->frames.count;
    struct chunk chunk = newest;
    for (size_t count = 1; walk->stack->frames.count <= walk->max_depth; count++) {
        if (count > CHUNK_LIMIT || !add_chunk(walk, &chunk))
            return false;
        if (!chunk.parent)
            break;
        if (!read_chunk(objects, chunk.parent, &chunk))
            return false;
    }
    size_t carrier_bytes = MIN(CARRIER_BYTES, stack->address + stack->size - walk->carrier_sp);
    return is_last_thawed(walk, &newest, first) && read_chunk(objects, tail, &again) &&
           again.top == newest.top &&
           threads_stack_unchanged(walk->threads, walk->snapshot, walk->carrier_sp, carrier_bytes);
}

bool frozen_frames_add(const struct frozen_walk *walk)
{
    struct walked_stack *stack = walk->stack;
    size_t first = stack->frames.count;
    /* Every continuation starts in Continuation.enter. */
    bool whole = add_chunks(walk) && stack->frames.count > first;
    if (whole && stack->frames.count <= walk->max_depth) {
        const struct java_method *root = stack->frames.items[stack->frames.count - 1].method;
        whole = root && strcmp(root->class_name, ENTER_SPECIAL.class_name) == 0 &&
                strcmp(root->name, "enter") == 0;
    }
    if (!whole) {
        stack->frames.count = first;
        return false;
    }
    vector_push(&stack->frames,
                (struct walked_frame){.kind = FRAME_JAVA_NATIVE, .method = &ENTER_SPECIAL});
    return true;
}
