/* Bytes or text under construction: the writing side of a cursor. All zeros is an empty buffer. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct buffer {
    uint8_t *items;
    size_t count;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);

/* Adds `size` bytes for the caller to fill. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size) __attribute__((returns_nonnull));
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_u8(struct buffer *buffer, uint8_t value);
void buffer_add_little_endian(struct buffer *buffer, uint64_t value, size_t size);
void buffer_add_big_endian(struct buffer *buffer, uint64_t value, size_t size);
void buffer_add_varint(struct buffer *buffer, uint64_t value);
void buffer_add_zigzag(struct buffer *buffer, int64_t value);

/* These add no NUL. */
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The content with a NUL behind it, until the buffer next changes. */
const char *buffer_text(struct buffer *buffer);
