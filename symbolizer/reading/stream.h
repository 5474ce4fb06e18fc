/* The bytes of a file, read once from start to end, with any compression undone.
 *
 * gzip, zip, LZ4, zstd, xz and bzip2 are told by content, and may be nested. A stream that is cut
 * or damaged ends early, and `stream_status` says why. */
#pragma once

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/error.h"

enum {
    /* The most that one peek gives. Memory follows what the stream holds, not what is asked. */
    STREAM_PEEK_LIMIT_BYTES = 1 << 30,
    /* Against decompression bombs: beyond the allowance, a file may grow by the ratio at most. */
    STREAM_ALLOWANCE_BYTES = 64 << 20,
    STREAM_RATIO_LIMIT = 1000,
    /* Starting on a compressed unit, a zip member or a reader's block takes time even if it is
     * empty, so each counts as this much growth. The smallest unit has 8 bytes: only those that
     * are compressed again can break the ratio by their number. */
    STREAM_START_COST_BYTES = 4096,
    STREAM_NESTING_LIMIT = 3,
};

struct stream;

/* `-` is standard input. */
int stream_open(const char *path, struct stream **out, struct error *error);
/* `bytes` must outlive the stream. */
struct stream *stream_open_memory(const char *name, const void *bytes, size_t size);
void stream_close(struct stream *stream);

/* For messages: the path, followed by the member's name within a zip archive. */
const char *stream_name(const struct stream *stream);
/* How many bytes were read or skipped, counted after decompression. */
uint64_t stream_offset(const struct stream *stream);

/* The next bytes, left in place: `wanted` or more, and fewer only at the end. They stay valid until
 * the next peek, or a skip beyond them. */
struct cursor stream_peek(struct stream *stream, size_t wanted);
/* Returns how many bytes it passed: fewer than `size` only at the end. */
uint64_t stream_skip(struct stream *stream, uint64_t size);

/* For a reader that is about to unpack a block of its own to `size` bytes. Under compression the
 * two ratios would multiply, so there it counts as growth. Returns -EFBIG beyond the limit. */
int stream_count_block(struct stream *stream, uint64_t size, struct error *error);

/* 0 unless the stream ended early. Then -EBADMSG if it is cut or damaged, -EFBIG if it broke a
 * limit, -ENOTSUP for a zip member that cannot be unpacked, or the errno of a failed read. */
int stream_status(const struct stream *stream, struct error *error);

/* Goes on to the next file of a zip archive, at offset 0. Returns false if there is none. */
bool stream_next_member(struct stream *stream);
