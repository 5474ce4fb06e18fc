/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: futex waits that may be for a pthread lock. The collector tells from their
 * stacks which are. A lock that is free makes no system call, and so costs nothing. */
#pragma once

enum {
    FUTEX_COMMAND_MASK = 0x7f,
    FUTEX_COMMAND_WAIT = 0,
    FUTEX_COMMAND_LOCK_PI = 6,
    FUTEX_COMMAND_WAIT_BITSET = 9,
    FUTEX_COMMAND_LOCK_PI2 = 13,
};

/* When each thread began its wait, or 0 if it has ended its last. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u32);
    __type(value, __u64);
} native_waits SEC(".maps");

/* When note_native_wait first ran. */
__u64 native_waits_since_ns;

/* The waiting thread's id if it is a target's, else 0. No lock of glibc or musl waits while its
 * word is 0, and most conditions and semaphores do. */
static __always_inline __u32 native_waiter(struct task_struct *task)
{
    __u32 command = user_register(task, CPU_WORD_SECOND_ARGUMENT) & FUTEX_COMMAND_MASK;
    __u32 expected = user_register(task, CPU_WORD_THIRD_ARGUMENT);
    bool is_wait = command == FUTEX_COMMAND_WAIT || command == FUTEX_COMMAND_WAIT_BITSET
                       ? expected != 0
                       : command == FUTEX_COMMAND_LOCK_PI || command == FUTEX_COMMAND_LOCK_PI2;
    return is_wait ? futex_key(task) : 0;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(note_native_wait, void *registers, long number)
{
    if (!native_waits_since_ns)
        native_waits_since_ns = bpf_ktime_get_ns();
    __u32 tid = number == CPU_FUTEX_NUMBER ? native_waiter(current_task()) : 0;
    if (tid) {
        __u64 now_ns = bpf_ktime_get_ns();
        bpf_map_update_elem(&native_waits, &tid, &now_ns, BPF_ANY);
    }
    return 0;
}

/* When the wait began, or the recording if that is later; 0 if that is not known. */
static __always_inline __u64 end_native_wait(struct task_struct *task, __u32 tid)
{
    __u64 start_ns = 0, *entry = bpf_map_lookup_elem(&native_waits, &tid);
    if (entry) {
        start_ns = *entry;
        *entry = 0;
        return start_ns;
    }
    bpf_map_update_elem(&native_waits, &tid, &start_ns, BPF_ANY);
    return KERNEL_READ(task, start_time) < native_waits_since_ns ? native_waits_since_ns : 0;
}

static __noinline void take_native_wait(void *context)
{
    struct task_struct *task = current_task();
    __u32 tid = CPU_SYSCALL_NUMBER(user_register(task, CPU_WORD_SYSCALL)) == CPU_FUTEX_NUMBER
                    ? native_waiter(task)
                    : 0;
    __u64 start_ns = tid ? end_native_wait(task, tid) : 0;
    if (!start_ns)
        return;
    __u32 event = EVENT_INDEX(settings.native_lock_event);
    struct sample sample = {.header.event = event, .header.flags = SAMPLER_SLEEPING};
    struct thinning *thinning = bpf_map_lookup_elem(&thinnings, &event);
    /* The collector's work on a sample could cause the next. */
    if (!thinning || !identify_target(task, &sample.header) ||
        sample.header.image.pid == collector_pid)
        return;
    sample.observed = sample.header.time_ns - start_ns;
    if (weigh_wait(&sample, thinning,
                   settings.events[EVENT_INDEX(settings.native_lock_event)].weight))
        send_snapshot(context, &sample, SAMPLER_OUTLET_MAIN);
}

SEC("tp_btf/sys_exit")
int sample_native_wait(void *context)
{
    WITHOUT_PREEMPTION(take_native_wait(context));
    return 0;
}
