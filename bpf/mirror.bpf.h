/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: reading another task's memory. The basic build does so as mirror.h says.
 */
#pragma once

#include "bpf/mirror.h"

struct sampler_mirror mirror = {};

#ifndef SAMPLER_BASIC

#define OTHER_TASKS_SECTION "iter.s/task"
#define read_other_task(out, bytes, address, task) \
    bpf_copy_from_user_task(out, bytes, (void *)(address), task, 0)
#define mirror_read_ahead(address, bytes)
#define mirror_begin_round(tid, tick, switches) true
#define mirror_is_last_round() true
#define mirror_end_round() true

#else

#define OTHER_TASKS_SECTION "iter/task"

/* Where the collector has its copy of those bytes, or 0. */
__noinline __u64 mirror_find(__u64 address, __u64 bytes)
{
    if (mirror.wanted.bytes || address < CPU_SMALLEST_PAGE_BYTES)
        return 0;
    for (__u32 i = 0; i < MIRROR_MOST_PARTS; i++) {
        const struct mirror_part *part = &mirror.parts[i];
        if (i == mirror.part_count) {
            mirror.wanted = (struct mirror_range){address, bytes};
            break;
        }
        __u64 offset = address - part->copied.address;
        if (offset <= part->copied.bytes && bytes <= part->copied.bytes - offset)
            return part->copy_address + offset;
        if (address == part->wanted.address && bytes == part->wanted.bytes)
            break;
    }
    return 0;
}

#define read_other_task(out, bytes, address, task) \
    bpf_probe_read_user(out, bytes, (void *)mirror_find(address, bytes))
/* Saves the rounds that the range's parts would take one by one. */
#define mirror_read_ahead(address, bytes) mirror_find(address, bytes)

/* False if the thread has run since the first round. */
static __always_inline bool mirror_begin_round(__u32 tid, __u64 tick, __u64 switches)
{
    if (mirror.tid != tid || mirror.tick != tick) {
        mirror.tid = tid;
        mirror.tick = tick;
        mirror.switches = switches;
        mirror.is_whole = mirror.part_count = 0;
    }
    mirror.wanted.bytes = 0;
    return mirror.switches == switches;
}

/* Whether what has been read so far is to be sent. */
static __always_inline bool mirror_is_last_round(void)
{
    return mirror.is_whole && !mirror.wanted.bytes;
}

/* False if the iterator must pause for another. */
static __always_inline bool mirror_end_round(void)
{
    mirror.is_paused = !mirror_is_last_round();
    mirror.is_whole = !mirror.wanted.bytes;
    return !mirror.is_paused;
}

#endif
