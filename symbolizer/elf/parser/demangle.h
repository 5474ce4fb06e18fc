/* From the linker's names to the programmer's. */
#pragma once

#include "symbolizer/base/buffer.h"

/* Appends the C++ or Rust name that `symbol` stands for, else `symbol` itself. The pieces and
 * variants that a compiler makes of a function (`.cold`, `.isra.0`, `.llvm.123`) get its name. */
void demangle(const char *symbol, struct buffer *out);

/* How much of the first `length` bytes of `symbol` is left without such suffixes. */
size_t demangle_stem_length(const char *symbol, size_t length);

/* What such suffixes say about calls. */
enum function_piece {
    /* The function, or a copy that some of its callers use instead. */
    PIECE_WHOLE,
    /* The whole function calls it, so a probe on both would count a call twice. */
    PIECE_INNER,
    /* Rarely used code, which the function jumps to. */
    PIECE_COLD,
};
enum function_piece demangle_piece(const char *symbol);
