#include "symbolizer/input/jfr/stacks.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/input/jfr/encoding.h"
#include "symbolizer/profile/quality.h"

/* A file lists each stack in full, leaf first, though most of its outer frames are those of other
 * stacks. So a stack is taken in blocks, from its root, and a block whose bytes were seen above the
 * same callers is not decoded again:
 *
 *     leaf | rest | block | block | block | root */
enum {
    BLOCK_FRAMES = 8,
    DEPTH_LIMIT = 65536,
    /* Both caches are direct-mapped. */
    CACHE_LIMIT = 1 << 16,
    CHUNK_BYTES_PER_CACHE_ENTRY = 64,
};

/* In a constant's `resolved_as`, beside JFR_RESOLVED_STACK. */
enum { IS_TRUNCATED = JFR_RESOLVED_FLAG, HAS_HOLES = JFR_RESOLVED_FLAG * 2 };

struct cached_block {
    const struct jfr_type *type;
    uint32_t offset;
    uint32_t size;
    uint32_t callers;
    uint32_t stack;
};

struct cached_frame {
    const struct jfr_type *type;
    uint64_t method_key;
    uint64_t kind_key;
    uint32_t line;
    uint32_t frame;
};

struct jfr_stacks {
    struct jfr_resolver *resolver;
    struct cached_block *blocks;
    struct cached_frame *frames;
    size_t cache_mask;

    /* The stack in hand: its frames' type, where each block starts and the last ends, its flags. */
    struct jfr_object frame;
    VECTOR(size_t) bounds;
    unsigned flags;
};

struct jfr_stacks *jfr_stacks_new(struct jfr_resolver *resolver)
{
    struct jfr_stacks *stacks = memory_zeroed(1, sizeof(*stacks));
    size_t size = 1;
    while (size < CACHE_LIMIT && size * CHUNK_BYTES_PER_CACHE_ENTRY < resolver->chunk->bytes.size)
        size *= 2;
    stacks->resolver = resolver;
    stacks->blocks = memory_zeroed(size, sizeof(*stacks->blocks));
    stacks->frames = memory_zeroed(size, sizeof(*stacks->frames));
    stacks->cache_mask = size - 1;
    return stacks;
}

void jfr_stacks_free(struct jfr_stacks *stacks)
{
    if (!stacks)
        return;
    free(stacks->blocks);
    free(stacks->frames);
    vector_free(&stacks->bounds);
    free(stacks);
}

static size_t cache_index(const struct jfr_stacks *stacks, uint64_t first, uint64_t second)
{
    return (first * 0x9e3779b97f4a7c15U + second * 0xc2b2ae3d27d4eb4fU) >> 40 & stacks->cache_mask;
}

static uint32_t read_frame(struct jfr_stacks *stacks, struct cursor *cursor)
{
    struct jfr_object *source = &stacks->frame;
    jfr_object_read_next(cursor, source);
    struct cached_frame wanted = {source->type, source->values[JFR_METHOD],
                                  source->values[JFR_TYPE], (uint32_t)source->values[JFR_LINE], 0};
    struct cached_frame *slot =
        &stacks->frames[cache_index(stacks, wanted.method_key, wanted.line * 16 + wanted.kind_key)];
    if (slot->method_key != wanted.method_key || slot->line != wanted.line ||
        slot->kind_key != wanted.kind_key || slot->type != wanted.type) {
        wanted.frame = jfr_resolve_frame(stacks->resolver, source);
        *slot = wanted;
    }
    if (slot->frame != JFR_MISSING)
        return slot->frame;
    stacks->flags |= HAS_HOLES;
    return profile_add_named_frame(stacks->resolver->profile, "[unknown]", FRAME_UNKNOWN);
}

static uint32_t add_frames(struct jfr_stacks *stacks, uint32_t stack, size_t start, size_t end)
{
    struct profile *profile = stacks->resolver->profile;
    struct cursor cursor = jfr_chunk_at(stacks->resolver->chunk, start);
    uint32_t frames[BLOCK_FRAMES];
    size_t count = 0;
    while (count < BLOCK_FRAMES && cursor.offset < end)
        frames[count++] = read_frame(stacks, &cursor);
    while (count-- > 0) {
        /* Our own files have the marker as well as the flag, and the marker is there already. */
        const struct profile_stack *top = &profile->stacks.items[stack];
        if (!(stacks->flags & IS_TRUNCATED) || top->parent || top->frame != frames[count])
            stack = profile_add_stack(profile, stack, frames[count]);
    }
    return stack;
}

static uint32_t add_block(struct jfr_stacks *stacks, uint32_t callers, size_t start, size_t end)
{
    const uint8_t *bytes = stacks->resolver->chunk->bytes.start;
    size_t size = end - start;
    struct cached_block *slot =
        &stacks->blocks[cache_index(stacks, hash_bytes(bytes + start, size), callers)];
    if (slot->callers == callers && slot->size == size && slot->type == stacks->frame.type &&
        memcmp(bytes + slot->offset, bytes + start, size) == 0)
        return slot->stack;
    uint32_t stack = add_frames(stacks, callers, start, end);
    if (!(stacks->flags & HAS_HOLES))
        *slot = (struct cached_block){stacks->frame.type, start, size, callers, stack};
    return stack;
}

static void find_bounds(struct jfr_stacks *stacks, const struct jfr_object *source)
{
    stacks->bounds.count = 0;
    const struct jfr_field *field = source->type->roles[JFR_FRAMES];
    if (!field || !field->is_array || field->encoding != JFR_AS_FIELDS)
        return;
    if (stacks->frame.type != field->type)
        stacks->frame = (struct jfr_object){.type = field->type};
    struct cursor cursor = jfr_chunk_at(stacks->resolver->chunk, source->values[JFR_FRAMES]);
    uint64_t left = jfr_read_count(&cursor);
    if (left > DEPTH_LIMIT) {
        left = DEPTH_LIMIT;
        stacks->flags |= IS_TRUNCATED;
    }
    vector_push(&stacks->bounds, cursor.offset);
    for (uint64_t count = left % BLOCK_FRAMES; left > 0; left -= count, count = BLOCK_FRAMES) {
        jfr_object_skip(&cursor, field->type, count);
        vector_push(&stacks->bounds, cursor.offset);
    }
}

static uint32_t add_stack(struct jfr_stacks *stacks, const struct jfr_object *source)
{
    struct profile *profile = stacks->resolver->profile;
    stacks->flags = source->values[JFR_TRUNCATED] ? IS_TRUNCATED : 0;
    find_bounds(stacks, source);
    uint32_t stack = PROFILE_EMPTY_STACK;
    if (stacks->flags & IS_TRUNCATED)
        stack = profile_add_stack(profile, stack,
                                  profile_add_named_frame(profile, MARKER_TRUNCATED, FRAME_MARKER));
    const size_t *bounds = stacks->bounds.items;
    for (size_t end = stacks->bounds.count; end > 2; end--)
        stack = add_block(stacks, stack, bounds[end - 2], bounds[end - 1]);
    return stacks->bounds.count > 1 ? add_frames(stacks, stack, bounds[0], bounds[1]) : stack;
}

struct jfr_stack jfr_stacks_resolve(struct jfr_stacks *stacks, const struct jfr_object *event)
{
    struct jfr_constant *constant = jfr_find_constant(stacks->resolver, event, JFR_STACK);
    if (!constant)
        return (struct jfr_stack){.id = JFR_MISSING};
    if (!jfr_is_resolved(constant, JFR_RESOLVED_STACK)) {
        struct jfr_object source;
        jfr_follow(stacks->resolver, event, JFR_STACK, &source);
        constant->result = add_stack(stacks, &source);
        constant->resolved_as = JFR_RESOLVED_STACK | stacks->flags;
    }
    return (struct jfr_stack){.id = constant->result,
                              .is_truncated = constant->resolved_as & IS_TRUNCATED,
                              .has_holes = constant->resolved_as & HAS_HOLES};
}
