/* What capturing and replaying share. The format serves tests, and may change with any version.
 *
 * After the magic come records: a tag, a size, and that many bytes. Numbers are varints. What a
 * walk needs comes before its snapshot. */
#pragma once

#include "symbolizer/base/hash_map.h"

#define REPLAY_MAGIC "asprof-sys replay 1\n"

enum { REPLAY_BYTES_LIMIT = 256 << 20 };

enum replay_tag {
    /* Address, name. */
    REPLAY_SYMBOL = 1,
    /* Address, bytes. */
    REPLAY_MEMORY,
    /* The JVM has been opened. */
    REPLAY_OPENED,
    /* The JVM has exited. */
    REPLAY_EXITED,
    /* Time. */
    REPLAY_BATCH,
    /* Start, end, file offset, base name. */
    REPLAY_MAPPING,
    /* The pc and stack pointer before it; result; interrupted, registers after it; cause. */
    REPLAY_NATIVE_STEP,
    /* Time, thread id, thread pointer, cut, registers; address, size and bytes of each copy;
     * optionally a bit for each of the JVM's counts that was copied, and their values. */
    REPLAY_SNAPSHOT,
};

/* Scattered bytes of an address space. */
struct sparse_memory {
    struct hash_map lines;
};

struct sparse_memory sparse_memory_empty(void);
void sparse_memory_free(struct sparse_memory *memory);
/* Returns whether that changed anything. */
bool sparse_memory_write(struct sparse_memory *memory, uint64_t address, const uint8_t *bytes,
                         size_t size);
/* False unless all the bytes have been written. */
bool sparse_memory_read(const struct sparse_memory *memory, uint64_t address, uint8_t *out,
                        size_t size);
