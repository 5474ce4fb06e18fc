/* A target's memory that consists of one `struct memory_copy`. */
#pragma once

#include "symbolizer/arch/snapshot.h"

#include <errno.h>

/* The `read` of a `struct memory_reader`, whose context is the copy. */
static inline int read_copied_memory(void *context, uint64_t address, void *out, size_t size)
{
    return memory_copy_read(context, address, out, size) ? 0 : -EFAULT;
}
