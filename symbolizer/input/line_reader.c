#include "symbolizer/input/line_reader.h"

#include "symbolizer/base/text.h"

#include <errno.h>

enum { NO_LINE_END = 0, SNIFF_BYTES = 512 };

static const char utf8_mark[] = "\xef\xbb\xbf";

enum text_encoding line_reader_encoding(struct cursor start)
{
    size_t size = start.size < SNIFF_BYTES ? start.size : SNIFF_BYTES;
    size_t zeros[2] = {0};
    for (size_t i = 0; i < size; i++)
        zeros[i % 2] += !start.start[i];
    uint64_t mark = cursor_big_endian(&start, 2);
    if (mark == 0xfffe || (zeros[0] <= size / 16 && zeros[1] > size / 4))
        return ENCODING_UTF16_LITTLE;
    if (mark == 0xfeff || (zeros[1] <= size / 16 && zeros[0] > size / 4))
        return ENCODING_UTF16_BIG;
    return zeros[0] || zeros[1] ? ENCODING_NONE : ENCODING_UTF8;
}

/* These two add text up to the next line end, and return the character that it is. */
static int take_utf8(struct cursor *ahead, struct buffer *line)
{
    size_t length = 0;
    while (length < ahead->size && ahead->start[length] != '\n' && ahead->start[length] != '\r')
        length++;
    buffer_add(line, cursor_bytes(ahead, length), length);
    return cursor_left(ahead) ? cursor_u8(ahead) : NO_LINE_END;
}

static int take_utf16(struct cursor *ahead, enum text_encoding encoding, struct buffer *line)
{
    while (cursor_left(ahead) >= 2) {
        uint64_t unit = encoding == ENCODING_UTF16_BIG ? cursor_big_endian(ahead, 2)
                                                       : cursor_little_endian(ahead, 2);
        if (unit == '\n' || unit == '\r')
            return (int)unit;
        text_add_character(line, (uint32_t)unit);
    }
    return NO_LINE_END;
}

/* UTF-16 leaves the halves of a surrogate pair apart. */
static void join_surrogates(struct buffer *line)
{
    if (!line->count || !memchr(line->items, 0xed, line->count))
        return;
    struct buffer joined = {0};
    const char *text = (const char *)line->items;
    for (const char *end = text + line->count; text < end;)
        text_add_character(&joined, text_next_character(&text, end));
    buffer_free(line);
    *line = joined;
}

/* Files that were joined have a mark at the start of each. */
static void drop_mark(struct buffer *line)
{
    size_t size = strlen(utf8_mark);
    if (line->count < size || memcmp(line->items, utf8_mark, size) != 0)
        return;
    line->count -= size;
    memmove(line->items, line->items + size, line->count);
}

int line_reader_next(struct line_reader *reader)
{
    struct buffer *line = &reader->line;
    bool is_wide = reader->encoding != ENCODING_UTF8;
    size_t unit_bytes = is_wide ? 2 : 1;
    line->count = 0;
    reader->number++;
    for (int end = NO_LINE_END; end == NO_LINE_END;) {
        struct cursor ahead = stream_peek(reader->stream, unit_bytes);
        if (ahead.size < unit_bytes) {
            /* Where the stream broke off, the last line may lack digits of its count. */
            if (!line->count || stream_status(reader->stream, NULL))
                return 0;
            break;
        }
        end = is_wide ? take_utf16(&ahead, reader->encoding, line) : take_utf8(&ahead, line);
        stream_skip(reader->stream, ahead.offset);
        if (line->count > LINE_LIMIT_BYTES)
            return -EFBIG;
        if (end == '\n' && reader->after_carriage_return && !line->count)
            end = NO_LINE_END;
        reader->after_carriage_return = end == '\r';
    }
    if (is_wide)
        join_surrogates(line);
    drop_mark(line);
    return 1;
}
