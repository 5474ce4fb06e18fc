/* What was copied from a thread at one instant: all that a stack walk may take as exact. */
#pragma once

#include "symbolizer/arch/registers.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Bytes that stood at `address` in the target. */
struct memory_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

enum {
    SNAPSHOT_JVM_COUNTS = 6,
    /* A stack up to this size is copied whole. Of a larger one, only the innermost part is. */
    SNAPSHOT_WHOLE_STACK_BYTES = 2 << 20,
    SNAPSHOT_CUT_STACK_BYTES = 256 << 10,
};

static inline size_t snapshot_stack_bytes_to_copy(uint64_t stack_bytes)
{
    return stack_bytes <= SNAPSHOT_WHOLE_STACK_BYTES ? stack_bytes : SNAPSHOT_CUT_STACK_BYTES;
}

/* What a JVM had counted, from the words at `hotspot_count_address`. */
struct jvm_counts_copy {
    /* A bit for each value. */
    uint32_t copied;
    uint32_t values[SNAPSHOT_JVM_COUNTS];
};

struct snapshot {
    /* CLOCK_MONOTONIC. */
    uint64_t time_ns;
    /* As the collector's namespace numbers it. */
    uint32_t tid;
    /* In user mode, or as they were on entry to the kernel. */
    struct registers registers;
    /* See thread_pointer.h. 0 if unknown. */
    uint64_t thread_pointer;
    /* From the red zone below the stack pointer upwards. */
    struct memory_copy stack;
    /* The thread's Java frames, if they lie far from the stack pointer: native code runs on a
     * fiber, or has very large frames. Otherwise empty. It may be a part of `stack`. */
    struct memory_copy java_stack;
    /* The last of those copies hit its size limit before the top of the stack. */
    bool stack_cut;
    /* The frames that a mounted virtual thread had in the heap, the newest chunk first: all or
     * none. Each copy begins two words above the chunk's top frame. */
    const struct memory_copy *frozen;
    size_t frozen_count;
    /* Part of HotSpot's JavaThread, as `hotspot_thread_capture` asked. Empty for other threads,
     * before the JVM is known, and with plain perf events. */
    struct memory_copy java_thread;
    /* The first bytes of the String that was Thread.name, and of its array. Empty as above. */
    struct memory_copy name_string;
    struct memory_copy name_array;
    /* None is copied before the JVM is known, or with plain perf events. */
    struct jvm_counts_copy jvm_counts;
};

/* Where a walk stands: the registers of one frame. */
struct walk_position {
    struct registers registers;
    /* The pc is the next instruction to run (the leaf, or a frame under a signal handler), not a
     * return address. */
    bool interrupted;
};

/* The target's memory as it is now, which is later than any snapshot. */
struct memory_reader {
    /* Reads all `size` bytes and returns 0, or -EFAULT, or -ESRCH once the target is gone. */
    int (*read)(void *context, uint64_t address, void *out, size_t size);
    void *context;
};

static inline bool memory_copy_read(const struct memory_copy *copy, uint64_t address, void *out,
                                    size_t size)
{
    uint64_t offset = address - copy->address;
    if (offset >= copy->size || size > copy->size - offset)
        return false;
    memcpy(out, copy->bytes + offset, size);
    return true;
}

static inline bool snapshot_stack_word(const struct snapshot *snapshot, uint64_t address,
                                       uint64_t *word)
{
    return memory_copy_read(&snapshot->stack, address, word, sizeof(*word));
}
