/* JFR's numbers and strings. As with any cursor, a bad read sets `failed`. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/formats/jfr/jfr_format.h"

/* Longer text is cut. Java's own limit for a name is the same. */
enum { JFR_TEXT_LIMIT = 65535 };

static inline uint64_t jfr_read_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    size_t left = cursor_left(cursor);
    for (size_t i = 0; i < left; i++) {
        uint64_t byte = cursor->start[cursor->offset + i];
        if (byte < 0x80 || i == JFR_VARINT_BYTES - 1) {
            cursor->offset += i + 1;
            return value | byte << (7 * i);
        }
        value |= (byte & 0x7f) << (7 * i);
    }
    cursor_fail(cursor);
    return 0;
}

/* A number of items that follow, each of at least one byte. */
static inline uint64_t jfr_read_count(struct cursor *cursor)
{
    uint64_t count = jfr_read_varint(cursor);
    if (count <= cursor_left(cursor))
        return count;
    cursor_fail(cursor);
    return 0;
}

void jfr_skip_varints(struct cursor *cursor, uint64_t count);

/* Adds the string to `out` as valid UTF-8 without NULs, or skips it if `out` is NULL. If it only
 * refers to a constant, returns true and leaves that constant's key in `*key`. */
bool jfr_read_string(struct cursor *cursor, struct buffer *out, uint64_t *key);
