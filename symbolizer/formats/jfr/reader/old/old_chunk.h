/* Reads a chunk of format 0.9 by rewriting it, in memory, as one of format 2.0. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/formats/jfr/reader/chunk.h"

static inline bool jfr_header_is_old(const struct jfr_header *header)
{
    return header->major == 0 && header->minor == 9;
}

/* As jfr_chunk_open. The chunk's bytes are in `rewritten`, which must be empty and outlive it, but
 * its account of damage is about `bytes`. */
struct jfr_chunk *jfr_old_chunk_open(const struct jfr_header *header, struct cursor bytes,
                                     struct buffer *rewritten);
