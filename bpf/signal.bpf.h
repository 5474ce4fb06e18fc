/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: whether the current thread can bear the agent's signal.
 *
 * The kernel puts up to 12 KB on the stack before the handler's first instruction, which is too
 * much for a fiber or an alternate signal stack. So the decision cannot be left to the handler. */
#pragma once

/* HotSpot's JavaThreadState. */
enum { THREAD_IN_JAVA = 8 };

static __always_inline __u64 signal_handler(struct task_struct *task, __u32 number)
{
    const char *actions = (const char *)BPF_CORE_READ(task, sighand)->action;
    const struct k_sigaction *action =
        (const void *)(actions + (__u64)(number - 1) * bpf_core_type_size(struct k_sigaction));
    return (__u64)BPF_CORE_READ(action, sa.sa_handler);
}

/* Returns the signal to send after a sample in user mode, or 0. */
static __always_inline __u32 choose_signal(const struct sampler_image *image, __u64 sp)
{
    const struct sampler_jvm *jvm = bpf_map_lookup_elem(&jvms, image);
    __u32 number = jvm ? jvm->signal.number : 0;
    if (!number)
        return 0;
    const struct sampler_signal *signal = &jvm->signal;
    struct task_struct *task = current_task();
    /* A blocked signal would come later, at a place of which nothing is known. */
    if (KERNEL_READ(task, blocked.sig[0]) >> (number - 1) & 1 || KERNEL_READ(task, sas_ss_size) ||
        signal_handler(task, number) != signal->handler)
        return 0;

    struct user_memory memory = CURRENT_MEMORY(task);
    __u64 thread = user_word(THREAD_POINTER(task) + signal->thread_slot, memory);
    if (!thread)
        return 0;
    __u64 base = user_word(thread + signal->stack_base_offset, memory);
    __u64 size = user_word(thread + signal->stack_size_offset, memory);
    if (!size || sp >= base || sp < base - size + signal->stack_reserve_bytes)
        return 0;
    __u32 state = user_word(thread + signal->state_offset, memory);
    return state == THREAD_IN_JAVA ? number : 0;
}
