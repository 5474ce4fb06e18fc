/* The lines of a text file, ended by LF, CRLF or CR. The text is UTF-8, unless a byte order mark
 * names UTF-16 or UTF-32. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/reading/stream.h"

#include <iconv.h>

enum { LINE_LIMIT_BYTES = 16 << 20 };

struct line_reader {
    /* In UTF-8, without its end. */
    struct buffer line;
    /* Of `line`, from 1. */
    uint64_t number;

    /* Private. */
    struct stream *stream;
    bool after_carriage_return;
    /* NULL for UTF-8. */
    iconv_t converter;
    size_t unit_bytes;
    struct buffer converted;
    size_t converted_offset;
};

/* Returns -ENOMSG if the stream is no such text, with a message that reads well after a colon.
 * Close the reader whether this fails or not. */
int line_reader_open(struct line_reader *reader, struct stream *stream, struct error *error);
void line_reader_close(struct line_reader *reader);

/* Returns 1 for a line, 0 at the end, or -EFBIG for a line beyond the limit. */
int line_reader_next(struct line_reader *reader);
