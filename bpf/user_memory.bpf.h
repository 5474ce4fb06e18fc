/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: reading a target's memory. */
#pragma once

struct user_memory {
    struct task_struct *task;
    bool is_other;
    /* The work on it may go through functions that are VERIFIED_ONCE. */
    bool by_calls;
};

#define CURRENT_MEMORY(task) ((struct user_memory){task, false, false})
#define CURRENT_MEMORY_BY_CALLS ((struct user_memory){current_task(), false, true})
/* Only for a program in OTHER_TASKS_SECTION. */
#define OTHER_MEMORY(task) ((struct user_memory){task, true, false})

/* The verifier goes through inlined code for each way that leads to it and each round of a loop,
 * and that is most of the time to load a program. So the larger steps also exist as a global
 * function, call_NAME, which it goes through once. Those work on the current task and
 * SAMPLER_OUTLET_MAIN, and Linux 6.10 to 6.14 refuse them inside WITHOUT_PREEMPTION. */
#define TAKE_STEP(name, memory, ...) \
    ((memory).by_calls ? call_##name(__VA_ARGS__) : name(__VA_ARGS__, memory))

/* Leaves zeros if it fails. */
static __always_inline long read_user(void *out, __u64 bytes, __u64 address,
                                      struct user_memory memory)
{
    return memory.is_other ? read_other_task(out, bytes, address, memory.task)
                           : bpf_probe_read_user(out, bytes, (void *)address);
}

static __always_inline __u64 user_word(__u64 address, struct user_memory memory)
{
    __u64 word = 0;
    read_user(&word, sizeof(word), address, memory);
    return word;
}
