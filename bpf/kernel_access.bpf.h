/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: what the sampler asks of the kernel, once for each of its two builds. The
 * basic build makes do with what Linux 5.10 has, and is loaded only where the other cannot be. */
#pragma once

/* Where a task's struct pt_regs lies in its kernel stack. Only the basic build needs it. */
__u32 registers_offset = 0;

#ifndef SAMPLER_BASIC

#define ARROWS_1(a) a
#define ARROWS_2(a, b) a->b
#define FIELD_PATH(a, b, arrows, ...) arrows
/* `pointer->a`, or `pointer->a->b`, in the kernel's memory. */
#define KERNEL_READ(pointer, ...) \
    ((pointer)->FIELD_PATH(__VA_ARGS__, ARROWS_2, ARROWS_1)(__VA_ARGS__))

/* A function that takes pointers, and that the verifier goes through once. */
#define VERIFIED_ONCE __noinline
/* The same for one that such a function calls. */
#define INNER_VERIFIED_ONCE __noinline
#define forget_values(object)

#define current_task() bpf_get_current_task_btf()
#define task_registers(task) bpf_task_pt_regs(task)
#define task_state(task) ((task)->__state)
/* One half of a task's name. */
#define name_word(task, half) (((const __u64 *)(task)->comm)[half])
#define attachment_cookie(context) bpf_get_attach_cookie(context)
/* Sets a CPU's own flag, and gives what it was. */
#define test_and_set(flag) __sync_lock_test_and_set(flag, 1)
#define find_registers(arguments) true

#else

enum { SMALLEST_KERNEL_STACK_BYTES = 8 << 10, LARGEST_KERNEL_STACK_BYTES = 256 << 10 };

/* The verifier knows no type for the current task, so each field takes a call. The copy of
 * `pointer` keeps any field of our own in that expression from being looked for in the kernel. */
#define KERNEL_READ(pointer, ...)          \
    ({                                     \
        __auto_type base_ = (pointer);     \
        BPF_CORE_READ(base_, __VA_ARGS__); \
    })
#define VERIFIED_ONCE static __noinline
/* A further frame would take `stalls` over the limit on stack. */
#define INNER_VERIFIED_ONCE static __always_inline
/* These verifiers go through such a function again for each way that leads to it, unless the ways
 * look alike. Copying an object onto itself hides how they have filled it. */
#define forget_values(object) bpf_probe_read_kernel((void *)(object), sizeof(*(object)), object)

#define current_task() ((struct task_struct *)bpf_get_current_task())
#define task_registers(task) ((long)BPF_CORE_READ(task, stack) + registers_offset)

static __always_inline unsigned int task_state(struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return BPF_CORE_READ(task, __state);
    return BPF_CORE_READ((struct task_struct___old *)task, state);
}

static __always_inline __u64 name_word(struct task_struct *task, int half)
{
    __u64 word;
    bpf_probe_read_kernel(&word, sizeof(word), (const __u64 *)task->comm + half);
    return word;
}

/* See collector/kernel/bpf_attach.c. The cookie is the first half of the value. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} relayed_cookies SEC(".maps");

/* One for each type of program. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 64);
    __type(key, __u32);
    __type(value, __u32);
} relay_perf_event SEC(".maps"), relay_tracepoint SEC(".maps"), relay_kprobe SEC(".maps");

static __always_inline __u64 attachment_cookie(void *context)
{
    __u32 zero = 0;
    __u32 *cookie = bpf_map_lookup_elem(&relayed_cookies, &zero);
    return cookie ? *cookie : 0;
}

/* These kernels preempt no program, and one that interrupts this one ends before it goes on. */
static __always_inline __u64 test_and_set(volatile __u64 *flag)
{
    __u64 was_set = *flag;
    *flag = 1;
    return was_set;
}

/* The registers end the kernel's stack, whose size depends on how the kernel was built. This runs
 * in the collector's call of bpf(), whose number is `arguments[0]`, and looks for that call's. */
static __always_inline bool find_registers(const __u64 *arguments)
{
    for (__u32 size = SMALLEST_KERNEL_STACK_BYTES; size <= LARGEST_KERNEL_STACK_BYTES; size *= 2) {
        __u64 words[CPU_WORD_COUNT];
        registers_offset = size - bpf_core_type_size(struct pt_regs___kernel);
        bpf_probe_read_kernel(words, sizeof(words), (void *)task_registers(current_task()));
        if (CPU_SYSCALL_NUMBER(words[CPU_WORD_SYSCALL]) == (long)arguments[0] &&
            words[CPU_WORD_FIRST_ARGUMENT] == BPF_PROG_TEST_RUN &&
            CPU_IS_USER_MODE(words[CPU_WORD_MODE]))
            return true;
    }
    return false;
}

#endif

#define THREAD_POINTER(task) KERNEL_READ(task, thread.CPU_THREAD_POINTER_FIELD)
