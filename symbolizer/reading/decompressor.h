/* The compression libraries behind one interface.
 *
 * libarchive's filters would not do. They do not verify gzip's checksum, end without an error at
 * damage between joined files, and drop the last 64 KB of a file that is cut. */
#pragma once

#include "symbolizer/base/cursor.h"

enum decompress_result {
    DECOMPRESS_MORE,
    /* One whole compressed unit has been given out. Another may follow, for a new state. */
    DECOMPRESS_END,
    DECOMPRESS_DAMAGED,
};

struct decompress_output {
    uint8_t *bytes;
    size_t capacity;
    /* Set by a step. */
    size_t count;
};

struct decompressor {
    const char *name;
    bool (*recognises)(struct cursor start);
    void *(*open)(void);
    /* Takes some of `input`, and fills some of `output`. Neither is larger than 1 GiB. */
    enum decompress_result (*step)(void *state, struct cursor *input,
                                   struct decompress_output *output);
    void (*close)(void *state);
};

/* How much of a file `decompressor_find` wants to see. */
enum { DECOMPRESSOR_MAGIC_BYTES = 10 };

/* The decompressor for a file that starts so, or NULL. */
const struct decompressor *decompressor_find(struct cursor start);
