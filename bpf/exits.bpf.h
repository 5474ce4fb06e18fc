/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: keeps how a watched process ended, which its parent would otherwise take
 * with it. */
#pragma once

#include "bpf/exits.h"

/* By pid. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, struct exit_record);
} exits SEC(".maps");

SEC("tp_btf/sched_process_exit")
int BPF_PROG(note_exit, struct task_struct *task)
{
    if (KERNEL_READ(task, signal, live.counter))
        return 0;
    __u32 pid = visible_pid(task);
    struct exit_record *record = bpf_map_lookup_elem(&exits, &pid);
    /* A later process may have got the same pid. */
    if (!record || record->has_ended)
        return 0;
    record->status = KERNEL_READ(task, signal, flags) & SIGNAL_GROUP_EXIT
                         ? KERNEL_READ(task, signal, group_exit_code)
                         : KERNEL_READ(task, exit_code);
    record->lacked_memory = KERNEL_READ(task, signal, oom_mm) != NULL;
    record->has_ended = 1;
    return 0;
}
