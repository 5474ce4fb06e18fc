/* A bounded reader for untrusted bytes.
 *
 * A read past the end yields zero and sets `failed`, which stays set. So a parser reads a whole
 * record and checks once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *start;
    size_t size;
    size_t offset;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.start = bytes, .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->size - cursor->offset;
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->offset = cursor->size;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t offset)
{
    if (cursor->failed || offset > cursor->size)
        cursor_fail(cursor);
    else
        cursor->offset = offset;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || !cursor->start || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->offset += size;
    return cursor->start + cursor->offset - size;
}

/* A cursor over the next `size` bytes alone. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    return (struct cursor){.start = bytes, .size = bytes ? size : 0, .failed = !bytes};
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *byte = cursor_bytes(cursor, 1);
    return byte ? *byte : 0;
}

/* An unsigned number of `size` bytes, at most 8. */
static inline uint64_t cursor_little_endian(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint64_t cursor_big_endian(struct cursor *cursor, size_t size)
{
    return __builtin_bswap64(cursor_little_endian(cursor, size)) >> (64 - 8 * size);
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* A varint that holds 0, -1, 1, -2… as 0, 1, 2, 3… */
static inline int64_t cursor_zigzag(struct cursor *cursor)
{
    uint64_t value = cursor_varint(cursor);
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Text that ends in NUL, or NULL. */
static inline const char *cursor_text(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    size_t length = left ? strnlen((const char *)cursor->start + cursor->offset, left) : 0;
    return (const char *)cursor_bytes(cursor, length + 1);
}
