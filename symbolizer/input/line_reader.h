/* The lines of a text file in UTF-8 or UTF-16, with or without a byte order mark, and ended by LF,
 * CRLF or CR. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/input/stream.h"

enum { LINE_LIMIT_BYTES = 16 << 20 };

enum text_encoding { ENCODING_NONE, ENCODING_UTF8, ENCODING_UTF16_LITTLE, ENCODING_UTF16_BIG };

/* ENCODING_NONE if a file that starts so is no text. */
enum text_encoding line_reader_encoding(struct cursor start);

/* Set the first two fields and leave the rest zero. Release `line` with buffer_free. */
struct line_reader {
    struct stream *stream;
    enum text_encoding encoding;
    /* In UTF-8, without its end. */
    struct buffer line;
    /* Of `line`, from 1. */
    uint64_t number;
    bool after_carriage_return;
};

/* Returns 1 for a line, 0 at the end, or -EFBIG for a line beyond the limit. */
int line_reader_next(struct line_reader *reader);
