/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: what it needs to know of x86-64. */
#pragma once

/* Indexes of words in struct pt_regs. */
enum {
    WORD_SECOND_ARGUMENT = 13,
    WORD_SYSCALL = 15,
    WORD_CODE_SEGMENT = 17,
    WORD_SP = 19,
};

enum {
    PAGE_BYTES = 4096,
    /* A function may use this much below the stack pointer. */
    RED_ZONE_BYTES = 128,
    SYSCALL_FUTEX = 202,
};

#define IS_USER_MODE(code_segment) (((code_segment)&3) != 0)
#define THREAD_POINTER(task) ((task)->thread.fsbase)
