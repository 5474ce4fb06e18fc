#include "symbolizer/formats/jfr/writer/encoding.h"

#include "symbolizer/base/text.h"
#include "symbolizer/formats/jfr/jfr_format.h"

#include <string.h>

void jfr_add_varint(struct buffer *out, uint64_t value)
{
    uint8_t *bytes = buffer_extend(out, JFR_VARINT_BYTES);
    size_t size = 0;
    for (; value >= 0x80 && size < JFR_VARINT_BYTES - 1; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    out->count -= JFR_VARINT_BYTES - size;
}

void jfr_add_string(struct buffer *out, const char *text)
{
    if (!text) {
        buffer_add_u8(out, JFR_STRING_NULL);
        return;
    }
    /* Empty text too: async-profiler's converter knows no other form of a symbol. */
    struct buffer valid = {0};
    for (const char *end = text + strlen(text); text < end;)
        text_add_character(&valid, text_next_character(&text, end));
    buffer_add_u8(out, JFR_STRING_UTF8);
    jfr_add_varint(out, valid.count);
    buffer_add(out, valid.items, valid.count);
    buffer_free(&valid);
}

void jfr_move_record(struct buffer *out, struct buffer *content)
{
    /* The size counts its own bytes. */
    size_t own_size = 1;
    while ((content->count + own_size) >> (7 * own_size))
        own_size++;
    jfr_add_varint(out, content->count + own_size);
    buffer_add(out, content->items, content->count);
    content->count = 0;
}
