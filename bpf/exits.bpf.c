// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Keeps how a watched process ended, which its parent would otherwise take with it. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/exits.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    struct mm_struct *oom_mm;
};

struct task_struct {
    int exit_code;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
};

#pragma clang attribute pop

enum { SIGNAL_GROUP_EXIT = 0x4, MOST_NAMESPACE_LEVELS = 33, MOST_WATCHED = 4096 };

char licence[] SEC("license") = "GPL";

/* Of the collector's PID namespace. */
const volatile __u32 namespace_inode;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MOST_WATCHED);
    __type(key, __u32);
    __type(value, struct exit_record);
} exits SEC(".maps");

/* 0 for a process that the collector cannot see. */
static __always_inline __u32 visible_pid(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    __u32 last_level = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);
    for (__u64 level = 0; level < MOST_NAMESPACE_LEVELS && level <= last_level; level++) {
        struct upid *number = (void *)(numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == namespace_inode)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(note_exit, struct task_struct *task)
{
    struct signal_struct *group = BPF_CORE_READ(task, signal);
    if (BPF_CORE_READ(group, live.counter))
        return 0;
    __u32 pid = visible_pid(task);
    struct exit_record *record = bpf_map_lookup_elem(&exits, &pid);
    /* A later process may have got the same pid. */
    if (!record || record->has_ended)
        return 0;
    record->status = BPF_CORE_READ(group, flags) & SIGNAL_GROUP_EXIT
                         ? BPF_CORE_READ(group, group_exit_code)
                         : BPF_CORE_READ(task, exit_code);
    record->lacked_memory = BPF_CORE_READ(group, oom_mm) != NULL;
    record->has_ended = 1;
    return 0;
}
