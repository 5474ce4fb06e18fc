/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: reading a target's memory. */
#pragma once

struct user_memory {
    struct task_struct *task;
    bool is_other;
};

#define CURRENT_MEMORY(task) ((struct user_memory){task, false})
/* Only for a program in OTHER_TASKS_SECTION. */
#define OTHER_MEMORY(task) ((struct user_memory){task, true})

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
