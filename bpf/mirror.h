/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* How the basic build of the wall clock's iterator reads a waiting thread's memory.
 *
 * Before Linux 5.18, a program can read only the process that it runs in, which for an iterator is
 * the collector. So the iterator goes through a thread in rounds. Each ends at the first bytes that
 * the collector has not copied into its own memory yet, and the collector then adds those. Once a
 * round has lacked nothing, one more sends the records. The thread must not run in between. */
#pragma once

#include <linux/types.h>

enum { MIRROR_MOST_PARTS = 256 };

struct mirror_range {
    __u64 address, bytes;
};

struct sampler_mirror {
    /* The visit that the parts are for, and the thread's count of switches at its first round. */
    __u64 tick, switches;
    __u32 tid;
    /* A round has lacked nothing. */
    __u32 is_whole;
    /* The iterator pauses for another round. The collector clears this, and adds `wanted` unless
     * that has no bytes. */
    __u32 is_paused;
    __u32 part_count;
    /* The collector's own: the last errno with which it could not open a thread's memory. */
    __s64 refusal;
    struct mirror_range wanted;
    struct mirror_part {
        /* `copied` may be more than `wanted`, or less if the thread has no such memory. */
        struct mirror_range wanted, copied;
        /* In the collector. */
        __u64 copy_address;
    } parts[MIRROR_MOST_PARTS];
};
