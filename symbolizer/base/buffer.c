#include "symbolizer/base/buffer.h"

#include "symbolizer/base/vector.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buffer_free(struct buffer *buffer)
{
    vector_free(buffer);
}

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    vector_reserve(buffer, buffer->count + size);
    buffer->count += size;
    return buffer->items + buffer->count - size;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

void buffer_add_u8(struct buffer *buffer, uint8_t value)
{
    *buffer_extend(buffer, 1) = value;
}

void buffer_add_little_endian(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_add(buffer, &value, size);
}

void buffer_add_big_endian(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_add_little_endian(buffer, __builtin_bswap64(value << (64 - 8 * size)), size);
}

void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
    vector_reserve(buffer, buffer->count + 10);
    for (; value >= 0x80; value >>= 7)
        buffer->items[buffer->count++] = (uint8_t)(value | 0x80);
    buffer->items[buffer->count++] = (uint8_t)value;
}

void buffer_add_zigzag(struct buffer *buffer, int64_t value)
{
    buffer_add_varint(buffer, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        vector_reserve(buffer, buffer->count + room);
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)buffer->items + buffer->count, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->count += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

const char *buffer_text(struct buffer *buffer)
{
    vector_reserve(buffer, buffer->count + 1);
    buffer->items[buffer->count] = '\0';
    return (const char *)buffer->items;
}
