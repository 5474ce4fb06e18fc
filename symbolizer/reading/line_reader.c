#include "symbolizer/reading/line_reader.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <errno.h>
#include <sys/param.h>

enum { NO_LINE_END = 0, CHECKED_BYTES = 512, LONGEST_CHARACTER_BYTES = 4, STEP_BYTES = 16 << 10 };

static const char utf8_mark[] = "\xef\xbb\xbf";

/* A mark is one unit. That of UTF-32LE starts as that of UTF-16LE does, so it comes first. */
static const struct {
    const char *mark;
    size_t unit_bytes;
    const char *name;
} encodings[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE"},
    {"\0\0\xfe\xff", 4, "UTF-32BE"},
    {"\xff\xfe", 2, "UTF-16LE"},
    {"\xfe\xff", 2, "UTF-16BE"},
};

int line_reader_open(struct line_reader *reader, struct stream *stream, struct error *error)
{
    *reader = (struct line_reader){.stream = stream};
    struct cursor start = stream_peek(stream, CHECKED_BYTES);
    for (size_t i = 0; i < ARRAY_COUNT(encodings); i++) {
        size_t size = encodings[i].unit_bytes;
        if (start.size < size || memcmp(start.start, encodings[i].mark, size) != 0)
            continue;
        iconv_t converter = iconv_open("UTF-8", encodings[i].name);
        if ((intptr_t)converter == -1)
            return error_set(error, -ENOTSUP,
                             "%s is in %s, which this host's iconv cannot read; save it as UTF-8",
                             stream_name(stream), encodings[i].name);
        reader->converter = converter;
        reader->unit_bytes = size;
        return 0;
    }
    const uint8_t *zero = memchr(start.start, 0, MIN(start.size, CHECKED_BYTES));
    if (!zero)
        return 0;
    return error_set(
        error, -ENOMSG,
        "it has a zero byte at offset %td, so it is binary, or UTF-16 without a byte "
        "order mark; convert such text with 'iconv -f UTF-16LE -t UTF-8' (or UTF-16BE)",
        zero - start.start);
}

void line_reader_close(struct line_reader *reader)
{
    if (reader->converter)
        iconv_close(reader->converter);
    buffer_free(&reader->converted);
    buffer_free(&reader->line);
}

/* Leaves `converted` empty at the end. A unit that is no character becomes U+FFFD. */
static void convert_more(struct line_reader *reader)
{
    struct cursor ahead = stream_peek(reader->stream, LONGEST_CHARACTER_BYTES);
    struct buffer *converted = &reader->converted;
    converted->count = reader->converted_offset = 0;
    size_t size = MIN(ahead.size, STEP_BYTES), left = size, room = 2 * STEP_BYTES;
    char *from = (char *)ahead.start, *to = (char *)buffer_extend(converted, room);
    iconv(reader->converter, &from, &left, &to, &room);
    converted->count -= room;
    if (left == size && size >= reader->unit_bytes) {
        text_add_character(converted, TEXT_REPLACEMENT_CHARACTER);
        left -= reader->unit_bytes;
    }
    stream_skip(reader->stream, size - left);
}

static struct cursor peek_text(struct line_reader *reader)
{
    if (!reader->converter)
        return stream_peek(reader->stream, 1);
    if (reader->converted_offset == reader->converted.count)
        convert_more(reader);
    return cursor_over(reader->converted.items + reader->converted_offset,
                       reader->converted.count - reader->converted_offset);
}

/* Adds the text up to the next line end to the line, and returns the character that ends it. */
static int take_text(struct line_reader *reader, struct cursor ahead)
{
    size_t length = 0;
    while (length < ahead.size && ahead.start[length] != '\n' && ahead.start[length] != '\r')
        length++;
    buffer_add(&reader->line, cursor_bytes(&ahead, length), length);
    int end = cursor_left(&ahead) ? cursor_u8(&ahead) : NO_LINE_END;
    if (reader->converter)
        reader->converted_offset += ahead.offset;
    else
        stream_skip(reader->stream, ahead.offset);
    return end;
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
    line->count = 0;
    reader->number++;
    for (int end = NO_LINE_END; end == NO_LINE_END;) {
        struct cursor ahead = peek_text(reader);
        if (!ahead.size) {
            /* Where the stream broke off, the last line may lack digits of its count. */
            if (!line->count || stream_status(reader->stream, NULL))
                return 0;
            break;
        }
        end = take_text(reader, ahead);
        if (line->count > LINE_LIMIT_BYTES)
            return -EFBIG;
        if (end == '\n' && reader->after_carriage_return && !line->count)
            end = NO_LINE_END;
        reader->after_carriage_return = end == '\r';
    }
    drop_mark(line);
    return 1;
}
