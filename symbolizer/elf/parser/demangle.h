/* From the linker's names to the programmer's. */
#pragma once

#include "symbolizer/base/buffer.h"

/* Appends the C++ or Rust name that `symbol` stands for, else `symbol` itself. The pieces and
 * variants that a compiler makes of a function (`.cold`, `.isra.0`, `.llvm.123`) get its name. */
void demangle(const char *symbol, struct buffer *out);

/* How much of the first `length` bytes of `symbol` is left without such suffixes. */
size_t demangle_stem_length(const char *symbol, size_t length);
