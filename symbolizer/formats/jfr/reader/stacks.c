#include "symbolizer/formats/jfr/reader/stacks.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/jfr/reader/encoding.h"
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
    PREFETCH_BYTES = 512,
    CACHE_LINE_BYTES = 64,
};

/* In a constant's `resolved_as`, beside JFR_RESOLVED_STACK. */
enum {
    IS_TRUNCATED = JFR_RESOLVED_FLAG,
    HAS_HOLES = JFR_RESOLVED_FLAG * 2,
    IS_MARKED = JFR_RESOLVED_FLAG * 4,
};

struct cached_block {
    const struct jfr_type *type;
    uint32_t offset;
    uint32_t size;
    uint32_t callers;
    uint32_t stack;
};

struct block {
    uint32_t offset;
    uint32_t size;
    struct cached_block *slot;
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
    /* Whether any frame so far was a marker, as only ours can be. */
    bool has_markers;

    /* The stack in hand: one of its frames, its blocks and its flags. */
    struct jfr_object frame;
    VECTOR(struct block) parts;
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
    vector_free(&stacks->parts);
    free(stacks);
}

static struct cached_frame *frame_slot(const struct jfr_stacks *stacks,
                                       const struct cached_frame *frame)
{
    uint64_t hash = frame->method_key * 0x9e3779b97f4a7c15U +
                    (frame->line * 16 + frame->kind_key) * 0xc2b2ae3d27d4eb4fU;
    return &stacks->frames[hash >> 40 & stacks->cache_mask];
}

static uint32_t resolve_frame(struct jfr_stacks *stacks, const struct cached_frame *wanted)
{
    struct cached_frame *slot = frame_slot(stacks, wanted);
    if (slot->method_key != wanted->method_key || slot->line != wanted->line ||
        slot->kind_key != wanted->kind_key || slot->type != wanted->type) {
        struct jfr_object *source = &stacks->frame;
        source->values[JFR_METHOD] = wanted->method_key;
        source->values[JFR_TYPE] = wanted->kind_key;
        source->values[JFR_LINE] = wanted->line;
        *slot = *wanted;
        slot->frame = jfr_resolve_frame(stacks->resolver, source);
        stacks->has_markers |=
            slot->frame != JFR_MISSING &&
            stacks->resolver->profile->frames.items[slot->frame].kind == FRAME_MARKER;
    }
    if (slot->frame != JFR_MISSING)
        return slot->frame;
    stacks->flags |= HAS_HOLES;
    return profile_add_named_frame(stacks->resolver->profile, "[unknown]", FRAME_UNKNOWN);
}

static uint32_t add_frames(struct jfr_stacks *stacks, uint32_t stack, const struct block *block)
{
    struct profile *profile = stacks->resolver->profile;
    struct cursor cursor = jfr_chunk_at(stacks->resolver->chunk, block->offset);
    const uint64_t *values = stacks->frame.values;
    struct cached_frame frames[BLOCK_FRAMES];
    bool drops_lines = profile->merging.is_active && profile->merging.ignores_lines;
    size_t count = 0;
    for (; count < BLOCK_FRAMES && cursor.offset < block->offset + block->size; count++) {
        jfr_object_read_next(&cursor, &stacks->frame);
        /* A line below 0 is an address. */
        uint32_t line =
            drops_lines && (int32_t)values[JFR_LINE] > 0 ? 0 : (uint32_t)values[JFR_LINE];
        frames[count] = (struct cached_frame){stacks->frame.type, values[JFR_METHOD],
                                              values[JFR_TYPE], line, 0};
        __builtin_prefetch(frame_slot(stacks, &frames[count]));
    }
    while (count-- > 0) {
        uint32_t frame = resolve_frame(stacks, &frames[count]);
        /* Our own files have the marker as well as the flag, and the marker is there already. */
        const struct profile_stack *top = &profile->stacks.items[stack];
        if (!(stacks->flags & IS_TRUNCATED) || top->parent || top->frame != frame)
            stack = profile_add_stack(profile, stack, frame);
    }
    return stack;
}

static uint32_t add_block(struct jfr_stacks *stacks, uint32_t callers, const struct block *block)
{
    const uint8_t *bytes = stacks->resolver->chunk->bytes.start;
    struct cached_block *slot = block->slot;
    if (slot->callers == callers && slot->size == block->size && slot->type == stacks->frame.type &&
        memcmp(bytes + slot->offset, bytes + block->offset, block->size) == 0) {
        /* The newest copy is the likeliest to be in the processor's cache. */
        slot->offset = block->offset;
        return slot->stack;
    }
    uint32_t stack = add_frames(stacks, callers, block);
    if (!(stacks->flags & HAS_HOLES))
        *slot =
            (struct cached_block){stacks->frame.type, block->offset, block->size, callers, stack};
    return stack;
}

/* Fills `stacks->parts` with the rest, which may be empty, and then the blocks. */
static void split(struct jfr_stacks *stacks, const struct jfr_object *source)
{
    stacks->parts.count = 0;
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
    for (uint64_t count = left % BLOCK_FRAMES; left > 0; left -= count, count = BLOCK_FRAMES) {
        size_t offset = cursor.offset;
        jfr_object_skip(&cursor, field->type, count);
        vector_push(&stacks->parts,
                    (struct block){.offset = offset, .size = cursor.offset - offset});
    }
    uint64_t hash = 0;
    for (size_t i = stacks->parts.count; i-- > 1;) {
        struct block *block = &stacks->parts.items[i];
        hash = hash * 31 + hash_bytes(cursor.start + block->offset, block->size);
        block->slot = &stacks->blocks[hash & stacks->cache_mask];
        __builtin_prefetch(block->slot);
    }
}

static uint32_t add_stack(struct jfr_stacks *stacks, const struct jfr_object *source)
{
    struct profile *profile = stacks->resolver->profile;
    stacks->flags = source->values[JFR_TRUNCATED] ? IS_TRUNCATED : 0;
    split(stacks, source);
    uint32_t stack = PROFILE_EMPTY_STACK;
    if (stacks->flags & IS_TRUNCATED)
        stack = profile_add_stack(profile, stack,
                                  profile_add_named_frame(profile, MARKER_TRUNCATED, FRAME_MARKER));
    for (size_t i = stacks->parts.count; i-- > 0;) {
        const struct block *block = &stacks->parts.items[i];
        stack = block->slot ? add_block(stacks, stack, block) : add_frames(stacks, stack, block);
    }
    if (stacks->flags & IS_TRUNCATED ||
        (stacks->has_markers && profile_stack_marker(profile, stack)))
        stacks->flags |= IS_MARKED;
    return stack;
}

static void prefetch_frames(const struct jfr_stacks *stacks, const struct jfr_object *event)
{
    const struct jfr_constant *constant = jfr_find_constant(stacks->resolver, event, JFR_STACK);
    if (!constant || constant->resolved_as)
        return;
    const struct cursor *bytes = &stacks->resolver->chunk->bytes;
    for (size_t ahead = 0; ahead < PREFETCH_BYTES && constant->offset + ahead < bytes->size;
         ahead += CACHE_LINE_BYTES)
        __builtin_prefetch(bytes->start + constant->offset + ahead);
}

void jfr_stacks_prefetch(const struct jfr_stacks *stacks, const struct jfr_object *events,
                         size_t count)
{
    for (const struct jfr_object *event = events; event < events + count; event++) {
        const struct jfr_field *field = event->type->roles[JFR_STACK];
        if (field)
            jfr_chunk_prefetch_constant(stacks->resolver->chunk, field->type,
                                        event->values[JFR_STACK]);
    }
    for (size_t i = 0; i < count; i++)
        prefetch_frames(stacks, &events[i]);
}

struct jfr_stack jfr_stacks_resolve(struct jfr_stacks *stacks, const struct jfr_object *event,
                                    enum jfr_role role)
{
    struct jfr_constant *constant = jfr_find_constant(stacks->resolver, event, role);
    if (!constant)
        return (struct jfr_stack){.id = JFR_MISSING};
    if (!jfr_is_resolved(constant, JFR_RESOLVED_STACK)) {
        struct jfr_object source;
        jfr_follow(stacks->resolver, event, role, &source);
        constant->result = add_stack(stacks, &source);
        constant->resolved_as = JFR_RESOLVED_STACK | stacks->flags;
    }
    return (struct jfr_stack){.id = constant->result,
                              .is_marked = constant->resolved_as & IS_MARKED,
                              .has_holes = constant->resolved_as & HAS_HOLES};
}
