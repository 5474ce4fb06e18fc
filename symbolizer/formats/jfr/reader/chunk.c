#include "symbolizer/formats/jfr/reader/chunk.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/jfr/reader/encoding.h"
#include "symbolizer/formats/jfr/reader/object.h"

#include <sys/param.h>

/* Keys are often serial numbers, which need no hashing. */
enum { KEYS_PER_CONSTANT = 4 };
/* The number of constants that a pool promises is believed as far as it has this much for each. */
enum { BELIEVED_CONSTANT_BYTES = 16 };

struct jfr_pool {
    /* By key, for those up to KEYS_PER_CONSTANT times their number. A gap has the offset 0. */
    VECTOR(struct jfr_constant) low;
    struct hash_map others;
    size_t count;
};

bool jfr_header_parse(struct cursor bytes, struct jfr_header *header)
{
    const uint8_t *magic = cursor_bytes(&bytes, sizeof(JFR_MAGIC));
    header->major = (unsigned)cursor_big_endian(&bytes, 2);
    header->minor = (unsigned)cursor_big_endian(&bytes, 2);
    header->size = cursor_big_endian(&bytes, 8);
    header->last_checkpoint_offset = cursor_big_endian(&bytes, 8);
    header->metadata_offset = cursor_big_endian(&bytes, 8);
    header->start_ns = cursor_big_endian(&bytes, 8) & INT64_MAX;
    header->duration_ns = cursor_big_endian(&bytes, 8) % JFR_SPAN_LIMIT_NS;
    header->start_ticks = cursor_big_endian(&bytes, 8);
    header->ticks_per_second = cursor_big_endian(&bytes, 8);
    /* While a JDK writes to the chunk, the first of these bytes counts its flushes. */
    header->is_finished = cursor_big_endian(&bytes, 4) >> 24 == 0;
    return !bytes.failed && memcmp(magic, JFR_MAGIC, sizeof(JFR_MAGIC)) == 0;
}

struct cursor jfr_chunk_at(const struct jfr_chunk *chunk, uint64_t offset)
{
    struct cursor cursor = chunk->bytes;
    cursor_seek(&cursor, offset);
    return cursor;
}

void jfr_chunk_note_damage(struct jfr_chunk *chunk, size_t offset)
{
    if (!chunk->damage_offset || offset < chunk->damage_offset)
        chunk->damage_offset = offset;
}

/* Returns false unless a record starts at `offset` and ends by `limit`. A checkpoint or the
 * metadata may also end where the chunk was cut, because most of it can still be whole. */
static bool read_record(const struct jfr_chunk *chunk, uint64_t offset, size_t limit,
                        struct jfr_position *position)
{
    struct cursor fields = jfr_chunk_at(chunk, offset);
    uint64_t size = jfr_read_varint(&fields);
    uint64_t type_id = jfr_read_varint(&fields);
    if (size > limit - offset && type_id <= JFR_CHECKPOINT_ID && limit == chunk->bytes.size &&
        jfr_chunk_is_cut(chunk))
        size = limit - offset;
    if (fields.failed || offset < JFR_HEADER_BYTES || size > limit - offset ||
        offset + size < fields.offset)
        return false;
    fields.size = offset + size;
    position->offset = offset;
    position->type_id = type_id;
    position->fields = fields;
    return true;
}

static bool next_record(struct jfr_chunk *chunk, struct jfr_position *position)
{
    size_t offset = position->offset ? position->fields.size : JFR_HEADER_BYTES;
    while (offset < chunk->bytes.size) {
        size_t ahead = chunk->landmarks.count - position->landmarks_passed;
        size_t limit = ahead ? chunk->landmarks.items[ahead - 1] : chunk->bytes.size;
        if (limit == offset) {
            position->landmarks_passed++;
        } else if (read_record(chunk, offset, limit, position)) {
            return true;
        } else {
            jfr_chunk_note_damage(chunk, offset);
            position->bytes_passed_over += limit - offset;
            offset = limit;
        }
    }
    return false;
}

const struct jfr_type *jfr_chunk_next_event(struct jfr_chunk *chunk, struct jfr_position *position)
{
    while (next_record(chunk, position)) {
        if (position->type_id == JFR_METADATA_ID || position->type_id == JFR_CHECKPOINT_ID)
            continue;
        const struct jfr_type *type = jfr_metadata_type(chunk->metadata, position->type_id);
        if (type)
            return type;
        jfr_chunk_note_damage(chunk, position->offset);
    }
    return NULL;
}

/* A checkpoint starts with its time, its duration, the distance to the one before, and flags. */
static uint64_t read_checkpoint_distance(struct cursor *fields)
{
    jfr_skip_varints(fields, 2);
    uint64_t distance = jfr_read_varint(fields);
    cursor_u8(fields);
    return distance;
}

static void find_landmarks(struct jfr_chunk *chunk)
{
    struct jfr_position position;
    size_t limit = chunk->bytes.size;
    for (uint64_t offset = chunk->header.last_checkpoint_offset;
         offset < limit && read_record(chunk, offset, limit, &position) &&
         position.type_id == JFR_CHECKPOINT_ID;
         offset += read_checkpoint_distance(&position.fields)) {
        vector_push(&chunk->landmarks, offset);
        limit = offset;
    }
}

/* Later metadata repeats the earlier, so a chunk that lost its last can do with another. */
static struct jfr_metadata *find_metadata(struct jfr_chunk *chunk)
{
    struct jfr_metadata *metadata = NULL;
    struct jfr_position position = {0};
    if (read_record(chunk, chunk->header.metadata_offset, chunk->bytes.size, &position) &&
        position.type_id == JFR_METADATA_ID)
        metadata = jfr_metadata_parse(position.fields);
    if (metadata)
        return metadata;
    for (position = (struct jfr_position){0}; next_record(chunk, &position);) {
        if (position.type_id != JFR_METADATA_ID)
            continue;
        struct jfr_metadata *later = jfr_metadata_parse(position.fields);
        if (later) {
            jfr_metadata_free(metadata);
            metadata = later;
        } else {
            jfr_chunk_note_damage(chunk, position.offset);
        }
    }
    return metadata;
}

static void index_pool(struct jfr_chunk *chunk, struct cursor *fields)
{
    const struct jfr_type *type = jfr_metadata_type(chunk->metadata, jfr_read_varint(fields));
    if (!type) {
        cursor_fail(fields);
        return;
    }
    struct jfr_pool *pool = &chunk->pools[jfr_metadata_index(chunk->metadata, type)];
    uint64_t left = jfr_read_varint(fields);
    /* They need not come in the order of their keys. */
    uint64_t expected = pool->count + MIN(left, cursor_left(fields) / BELIEVED_CONSTANT_BYTES);
    for (; left > 0; left--) {
        uint64_t key = jfr_read_varint(fields);
        struct jfr_constant constant = {.offset = (uint32_t)fields->offset};
        jfr_chunk_prefetch_constant(chunk, type, key);
        jfr_object_skip(fields, type, 1);
        if (fields->failed)
            return;
        /* As in the JDK's reader, the first value of a key holds. */
        if (jfr_chunk_constant(chunk, type, key))
            continue;
        pool->count++;
        if (key < MAX(pool->count, expected) * KEYS_PER_CONSTANT) {
            vector_extend(&pool->low, key + 1);
            pool->low.items[key] = constant;
        } else {
            *(struct jfr_constant *)hash_map_put(&pool->others, &key, NULL) = constant;
        }
    }
}

static void index_constants(struct jfr_chunk *chunk)
{
    size_t type_count = chunk->metadata->types.count;
    chunk->pools = memory_zeroed(type_count, sizeof(*chunk->pools));
    for (size_t i = 0; i < type_count; i++)
        chunk->pools[i].others = HASH_MAP_OF(uint64_t, struct jfr_constant);
    struct jfr_position position = {0};
    while (next_record(chunk, &position)) {
        if (position.type_id != JFR_CHECKPOINT_ID)
            continue;
        struct cursor fields = position.fields;
        read_checkpoint_distance(&fields);
        for (uint64_t left = jfr_read_count(&fields); left > 0 && !fields.failed; left--)
            index_pool(chunk, &fields);
        if (fields.failed || cursor_left(&fields))
            jfr_chunk_note_damage(chunk, position.offset);
    }
    chunk->unreadable_bytes = position.bytes_passed_over;
}

struct jfr_chunk *jfr_chunk_open(const struct jfr_header *header, struct cursor bytes)
{
    struct jfr_chunk *chunk = memory_zeroed(1, sizeof(*chunk));
    chunk->header = *header;
    chunk->bytes = bytes;
    find_landmarks(chunk);
    chunk->metadata = find_metadata(chunk);
    if (!chunk->metadata) {
        vector_free(&chunk->landmarks);
        free(chunk);
        return NULL;
    }
    index_constants(chunk);
    return chunk;
}

struct jfr_chunk *jfr_chunk_open_as(const struct jfr_header *header, struct cursor bytes,
                                    struct jfr_metadata *metadata)
{
    struct jfr_chunk *chunk = memory_zeroed(1, sizeof(*chunk));
    *chunk = (struct jfr_chunk){.header = *header, .bytes = bytes, .metadata = metadata};
    index_constants(chunk);
    return chunk;
}

void jfr_chunk_free(struct jfr_chunk *chunk)
{
    if (!chunk)
        return;
    for (size_t i = 0; i < chunk->metadata->types.count; i++) {
        vector_free(&chunk->pools[i].low);
        hash_map_free(&chunk->pools[i].others);
    }
    free(chunk->pools);
    jfr_metadata_free(chunk->metadata);
    vector_free(&chunk->landmarks);
    free(chunk);
}

struct jfr_constant *jfr_chunk_constant(const struct jfr_chunk *chunk, const struct jfr_type *type,
                                        uint64_t key)
{
    struct jfr_pool *pool = &chunk->pools[jfr_metadata_index(chunk->metadata, type)];
    if (key < pool->low.count && pool->low.items[key].offset)
        return &pool->low.items[key];
    return hash_map_find(&pool->others, &key);
}

void jfr_chunk_prefetch_constant(const struct jfr_chunk *chunk, const struct jfr_type *type,
                                 uint64_t key)
{
    const struct jfr_pool *pool = &chunk->pools[jfr_metadata_index(chunk->metadata, type)];
    if (key < pool->low.count)
        __builtin_prefetch(&pool->low.items[key]);
    else
        hash_map_prefetch(&pool->others, &key);
}

uint64_t jfr_chunk_span_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
    uint64_t frequency = chunk->header.ticks_per_second;
    __uint128_t ns = ticks;
    if (frequency && frequency != NS_PER_SECOND)
        ns = ns * NS_PER_SECOND / frequency;
    return ns < JFR_SPAN_LIMIT_NS ? (uint64_t)ns : JFR_SPAN_LIMIT_NS;
}

uint64_t jfr_chunk_time_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
    uint64_t start_ns = chunk->header.start_ns;
    uint64_t after = ticks - chunk->header.start_ticks;
    if (after <= INT64_MAX)
        return start_ns + jfr_chunk_span_ns(chunk, after);
    /* A wait may have begun before the chunk did. */
    uint64_t before_ns = jfr_chunk_span_ns(chunk, 0 - after);
    return before_ns <= start_ns ? start_ns - before_ns : start_ns;
}
