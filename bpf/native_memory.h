/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The contract between native_memory.bpf.h and the collector. */
#pragma once

#include <linux/types.h>

enum {
    /* Processes that are probed at one time. */
    NATIVE_MOST_PROCESSES = 256,
    NATIVE_MOST_BLOCKS = 128 * 1024,
    NATIVE_MOST_THREADS = 16 * 1024,
    NATIVE_CALL_SITES = 16 * 1024,
};

/* What a breakpoint is on. */
enum native_role {
    NATIVE_IGNORED,
    /* The start of a function whose first arguments are those of this one. */
    NATIVE_FREE,
    NATIVE_MALLOC,
    NATIVE_CALLOC,
    NATIVE_REALLOC,
    NATIVE_MEMALIGN,
    NATIVE_POSIX_MEMALIGN,
    NATIVE_MMAP,
    NATIVE_MREMAP,
    NATIVE_MUNMAP,
    /* A return instruction of mmap or mremap. */
    NATIVE_MAPPING_RETURN,

    /* These are switched off first when probes cost too much. */
    NATIVE_FIRST_RETURN,
    NATIVE_RETURN = NATIVE_FIRST_RETURN,
    /* A tail call that ends calloc. If it is of memset, its first argument is the result. */
    NATIVE_TAIL_CALL,
};

/* What each breakpoint tells the program about itself. */
union native_cookie {
    __u64 bits;
    struct {
        __u16 process;
        __u8 role;
        /* The kernel single-steps its instruction, which costs much more than emulating it. */
        __u8 is_stepped;
    };
};

/* One for each probed process. */
struct native_process {
    /* Set by BPF. What its hits have cost, by `role >= NATIVE_FIRST_RETURN`. */
    __u64 spent_ns[2];
    __u64 unmap_count;
    __u64 fork_count;

    /* Set by the collector. Until that time, a sample weighs `boost` times as much, to stand for
     * the time just before, in which the breakpoints were off. */
    __u64 boost_until_ns;
    __u16 boost;
    __u16 has_returns;
    /* 0 if the entry is free. */
    __u32 pid;
    /* Different for each use of an entry. */
    __u32 serial;
    /* Changes whenever breakpoints come or go. */
    __u32 switch_count;
};

/* A key of `native_blocks`, which has the sampled blocks that have not been freed. The value is the
 * ticket of the block's sample. */
struct native_block {
    __u64 address;
    __u64 process_serial;
};

/* The `object_header` of a sample. */
struct native_sample {
    __u64 ticket;
    __u32 process_serial;
    __u16 boost;
    __u8 role;
    /* NATIVE_RETURNED should follow. */
    __u8 awaits_return;
};

/* The `reason` of a SAMPLER_REMARK, whose `tick` is an address. */
enum native_remark {
    /* `lag_us` is the ticket of the thread's last sample. The address is 0 if the call failed. */
    NATIVE_RETURNED,
    /* `lag_us` is a number of bytes. */
    NATIVE_UNMAPPED,
};
