#include "symbolizer/formats/jfr/reader/encoding.h"

#include "symbolizer/base/text.h"

#define HIGH_BITS 0x8080808080808080U
#define LOW_BITS 0x0101010101010101U

/* Passes whole varints, but not all `*count`, in steps that do not wait for one another. It stops
 * where one may have the full length, whose last byte is not marked. */
static size_t skip_short_varints(const struct cursor *cursor, size_t offset, uint64_t *count)
{
    uint64_t word, last_ends = HIGH_BITS, left = *count;
    for (; left > sizeof(word) && cursor->size - offset >= sizeof(word); offset += sizeof(word)) {
        memcpy(&word, cursor->start + offset, sizeof(word));
        uint64_t ends = ~word & HIGH_BITS;
        if (!(uint32_t)ends || !(ends >> 32))
            break;
        left -= (ends >> 7) * LOW_BITS >> 56;
        last_ends = ends;
    }
    *count = left;
    return offset - (size_t)__builtin_clzll(last_ends) / 8;
}

/* Most of a big file is stack frames, which are passed once only to find where each stack starts.
 * So this counts the last bytes of varints a word at a time. */
void jfr_skip_varints(struct cursor *cursor, uint64_t count)
{
    size_t offset = skip_short_varints(cursor, cursor->offset, &count);
    while (count > 0 && cursor->size - offset >= JFR_VARINT_BYTES) {
        uint64_t word;
        memcpy(&word, cursor->start + offset, sizeof(word));
        uint64_t ends = ~word & HIGH_BITS;
        /* Each byte has the number of ends up to it. */
        uint64_t sums = (ends >> 7) * LOW_BITS;
        if (!ends) {
            offset += JFR_VARINT_BYTES;
            count--;
        } else if (sums >> 56 < count) {
            offset += 8 - (size_t)__builtin_clzll(ends) / 8;
            count -= sums >> 56;
        } else {
            uint64_t reached = (sums + (0x80 - count) * LOW_BITS) & HIGH_BITS;
            offset += 1 + (size_t)__builtin_ctzll(reached) / 8;
            count = 0;
        }
    }
    cursor->offset = offset;
    for (; count > 0 && !cursor->failed; count--)
        jfr_read_varint(cursor);
}

static void add_character(struct buffer *out, uint32_t character)
{
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    if (out->count < JFR_TEXT_LIMIT)
        text_add_character(out,
                           !character || is_surrogate ? TEXT_REPLACEMENT_CHARACTER : character);
}

static void read_bytes(struct cursor *cursor, bool is_utf8, struct buffer *out)
{
    uint64_t size = jfr_read_count(cursor);
    const char *text = (const char *)cursor_bytes(cursor, size);
    if (!text || !out)
        return;
    for (const char *end = text + size; text < end && out->count < JFR_TEXT_LIMIT;)
        add_character(out, is_utf8 ? text_next_character(&text, end) : (uint8_t)*text++);
}

static void read_utf16(struct cursor *cursor, struct buffer *out)
{
    uint64_t count = jfr_read_count(cursor);
    if (!out) {
        jfr_skip_varints(cursor, count);
        return;
    }
    for (; count > 0 && !cursor->failed; count--) {
        uint32_t character = (uint16_t)jfr_read_varint(cursor);
        if ((character & 0xfc00) == 0xd800 && count > 1) {
            struct cursor after = *cursor;
            uint32_t low = (uint16_t)jfr_read_varint(&after);
            if ((low & 0xfc00) == 0xdc00) {
                character = 0x10000 + ((character & 0x3ff) << 10) + (low & 0x3ff);
                *cursor = after;
                count--;
            }
        }
        add_character(out, character);
    }
}

bool jfr_read_string(struct cursor *cursor, struct buffer *out, uint64_t *key)
{
    enum jfr_string_form form = cursor_u8(cursor);
    if (form == JFR_STRING_CONSTANT)
        *key = jfr_read_varint(cursor);
    else if (form == JFR_STRING_UTF8 || form == JFR_STRING_LATIN1)
        read_bytes(cursor, form == JFR_STRING_UTF8, out);
    else if (form == JFR_STRING_UTF16)
        read_utf16(cursor, out);
    else if (form != JFR_STRING_NULL && form != JFR_STRING_EMPTY)
        cursor_fail(cursor);
    return form == JFR_STRING_CONSTANT;
}
