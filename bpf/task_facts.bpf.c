// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Task iterators that read what /proc does not show of one process. They run in the collector's
 * own context, so the process notices nothing. */
#include "bpf/task_facts.h"
#include "bpf/task_facts_types.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

char licence[] SEC("license") = "GPL";

/* In the collector's PID namespace. */
const volatile __u32 wanted_pid;
const volatile __u32 wanted_signal;

struct facts_filters filters;

/* The addresses of those in `filters`. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, FACTS_MOST_FILTERS);
    __type(key, __u64);
    __type(value, bool);
} copied SEC(".maps");

/* An iterator visits only tasks that have an id in its reader's namespace. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
    __u64 level = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), thread_pid, level);
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *number =
        (void *)pid + bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
    return BPF_CORE_READ(number, nr);
}

/* Before Linux 6.1, an iterator cannot keep to one process. */
static __always_inline bool is_wanted(struct task_struct *task)
{
    return task && visible_id(task->group_leader) == wanted_pid;
}

SEC("iter/task")
int read_signal_handler(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!is_wanted(task))
        return 0;
    struct sighand_struct *handlers = BPF_CORE_READ(task, sighand);
    struct k_sigaction *action =
        (void *)handlers + bpf_core_field_offset(handlers->action) +
        (__u64)(wanted_signal - 1) * bpf_core_type_size(struct k_sigaction);
    struct facts_thread thread = {.tid = visible_id(task)};
    if (handlers &&
        bpf_core_read(&thread.address, sizeof(thread.address), &action->sa.sa_handler) == 0)
        bpf_seq_write(context->meta->seq, &thread, sizeof(thread));
    return 0;
}

/* Returns the next older filter to copy, if there is one. The kernel runs a translation of each
 * filter, but keeps the classic program too. */
static __always_inline struct seccomp_filter *copy_filter(struct seccomp_filter *filter)
{
    __u64 address = (__u64)filter;
    if (bpf_map_lookup_elem(&copied, &address))
        return NULL;
    struct seccomp_filter *previous = BPF_CORE_READ(filter, prev);
    struct sock_fprog_kern *program = BPF_CORE_READ(filter, prog, orig_prog);
    void *instructions = BPF_CORE_READ(program, filter);
    __u64 length = BPF_CORE_READ(program, len);
    __u64 first = filters.instruction_count;
    __u64 slot = filters.count;
    /* The verifier must see each bound checked on the very register that is used. */
    asm volatile("" : "+r"(length), "+r"(first), "+r"(slot));
    if (!length || length > FACTS_LONGEST_FILTER || first > FACTS_MOST_INSTRUCTIONS ||
        slot >= FACTS_MOST_FILTERS)
        return NULL;
    if (bpf_probe_read_kernel(&filters.instructions[first], length * sizeof(__u64), instructions))
        return NULL;
    filters.items[slot] = (struct facts_filter){address, (__u64)previous, first, length};
    filters.instruction_count = first + length;
    filters.count = slot + 1;
    bpf_map_update_elem(&copied, &address, &(bool){true}, BPF_ANY);
    return previous;
}

SEC("iter/task")
int read_seccomp(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!is_wanted(task))
        return 0;
    struct facts_thread thread = {.tid = visible_id(task), .seccomp_mode = task->seccomp.mode};
    struct seccomp_filter *filter = BPF_CORE_READ(task, seccomp.filter);
    thread.address = (__u64)filter;
    bpf_seq_write(context->meta->seq, &thread, sizeof(thread));
    for (int depth = 0; filter && depth < FACTS_MOST_STACKED_FILTERS; depth++)
        filter = copy_filter(filter);
    return 0;
}
