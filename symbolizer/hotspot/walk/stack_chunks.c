#include "symbolizer/hotspot/walk/stack_chunks.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/walk/interpreted_frame.h"

#include <sys/param.h>

enum { WORD = 8, CHUNK_LIMIT = 256, CHUNK_WORDS_LIMIT = 1 << 17 };

bool stack_chunk_read(struct objects *objects, uint64_t object, struct stack_chunk *chunk)
{
    uint64_t top, bottom;
    if (!objects_read(objects, object, JAVA_CHUNK_SP, &top) ||
        !objects_read(objects, object, JAVA_CHUNK_BOTTOM, &bottom) ||
        !objects_read(objects, object, JAVA_CHUNK_PARENT, &chunk->parent))
        return false;
    chunk->start = object + objects_instance_size(objects, objects->fields.classes[JAVA_CHUNK_SP]);
    chunk->top = chunk->start + MIN(top, bottom) * WORD;
    chunk->bottom = chunk->start + bottom * WORD;
    return true;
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

static bool step_interpreted(const struct chunk_walk *walk, const struct memory_copy *frames,
                             struct frozen_position *position)
{
    uint64_t link = position->sp - 2 * WORD, end = frames->address + frames->size;
    struct interpreted_frame frame = {frames, .fp = link + word_at(frames, link) * WORD};
    if (frame.fp < position->sp ||
        !interpreted_frame_add(&walk->sites->methods, &frame, walk->time_ns, walk->stack))
        return false;
    int64_t locals_slot = CPU_INTERPRETED_LOCALS(walk->sites->blobs.jvm->version);
    uint64_t locals = frame.fp + word_at(frames, frame.fp + locals_slot) * WORD;
    position->own_sp = frame.fp + word_at(frames, frame.fp + CPU_INTERPRETED_SENDER_SP) * WORD;
    position->sp = locals + WORD >= end ? end : frame.fp + 2 * WORD;
    return true;
}

static bool step_frozen(const struct chunk_walk *walk, const struct memory_copy *frames,
                        struct frozen_position *position)
{
    uint64_t time_ns = walk->time_ns, end = frames->address + frames->size;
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
    /* A thread that waits for a monitor in C1's code is frozen in a stub. That has rules, from its
     * instructions, but here its size is all that counts. */
    bool has_size = site.kind == SITE_FIXED_FRAME ||
                    (site.blob->kind == BLOB_STUB && site.blob->frame_bytes >= 2 * WORD);
    if (!has_size || !site.is_return_point || next <= position->sp)
        return false;
    sites_add_frames(walk->sites, &site, walk->stack);
    position->sp = position->own_sp = next >= end - 2 * WORD ? end : next;
    return true;
}

static bool is_full(const struct chunk_walk *walk)
{
    return walk->stack->frames.count > walk->max_depth;
}

static bool add_copy(const struct chunk_walk *walk, const struct memory_copy *frames)
{
    uint64_t top = frames->address + 2 * WORD;
    struct frozen_position position = {top, top};
    while (position.sp < frames->address + frames->size && !is_full(walk)) {
        if (!step_frozen(walk, frames, &position))
            return false;
    }
    return true;
}

static bool add_chunk(const struct chunk_walk *walk, const struct stack_chunk *chunk)
{
    uint64_t start = chunk->top - 2 * WORD;
    size_t size = MIN(chunk->bottom - start, CHUNK_WORDS_LIMIT * WORD);
    uint8_t *bytes = memory_resize(NULL, size, 1);
    const struct memory_copy frames = {start, bytes, size};
    bool good = jvm_read(walk->sites->blobs.jvm, start, bytes, size) && add_copy(walk, &frames) &&
                (start + size == chunk->bottom || is_full(walk));
    free(bytes);
    return good;
}

static bool has_come_to_end(const struct chunk_walk *walk, size_t first)
{
    const struct walked_stack *stack = walk->stack;
    if (stack->frames.count == first)
        return false;
    const struct java_method *root = stack->frames.items[stack->frames.count - 1].method;
    return is_full(walk) ||
           (root && strcmp(root->class_name, "jdk/internal/vm/Continuation") == 0 &&
            strcmp(root->name, "enter") == 0);
}

bool stack_chunks_add(const struct chunk_walk *walk, struct objects *objects,
                      const struct stack_chunk *newest)
{
    size_t first = walk->stack->frames.count;
    struct stack_chunk chunk = *newest;
    for (size_t count = 1; !is_full(walk); count++) {
        if (count > CHUNK_LIMIT || !add_chunk(walk, &chunk))
            return false;
        if (!chunk.parent)
            break;
        if (!stack_chunk_read(objects, chunk.parent, &chunk))
            return false;
    }
    return has_come_to_end(walk, first);
}

bool stack_chunks_add_copies(const struct chunk_walk *walk, const struct memory_copy *copies,
                             size_t count)
{
    size_t first = walk->stack->frames.count;
    for (size_t i = 0; i < count; i++) {
        if (!add_copy(walk, &copies[i]))
            return false;
    }
    return has_come_to_end(walk, first);
}
