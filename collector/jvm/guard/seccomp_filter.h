/* Runs seccomp filters, which are classic BPF, on a system call that is only partly known. */
#pragma once

#include "collector/kernel/task_facts.h"

enum { SECCOMP_ARGUMENT_COUNT = 6 };

struct seccomp_argument {
    bool known;
    uint64_t value;
};

/* The instruction pointer is never known. */
struct seccomp_call {
    /* An AUDIT_ARCH_ value. */
    uint32_t architecture;
    int number;
    struct seccomp_argument arguments[SECCOMP_ARGUMENT_COUNT];
};

/* SECCOMP_RET_ values with their data, without repeats. */
typedef VECTOR(uint32_t) seccomp_results;

/* Every result that the kernel may reach from `newest` and the filters before it; exactly one if
 * they read nothing unknown. A result that is itself unknown, or a program that the kernel would
 * refuse, counts as SECCOMP_RET_KILL_PROCESS. The caller frees the vector. */
seccomp_results seccomp_filter_run(const struct task_filter *newest,
                                   const struct seccomp_call *call);
