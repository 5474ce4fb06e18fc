/* What /proc does not show of a process, read with BPF. The process is not stopped, traced or
 * signalled. Each call loads a program, so it needs the rights to sample.
 *
 * `pid` is a process of the caller's PID namespace. These return 0 or a negative errno: -ESRCH if
 * it is gone, -EPERM without the rights. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `*address` is 0 for SIG_DFL and 1 for SIG_IGN. */
int task_facts_signal_handler(pid_t pid, int signal, uint64_t *address, struct error *error);

struct task_filter {
    struct sock_filter *instructions;
    size_t length;
    /* The filter that was installed before this one, or NULL. */
    const struct task_filter *previous;
};

struct task_seccomp {
    /* Whether some thread is in strict mode. */
    bool strict;
    /* Each thread's newest filter, without repeats. */
    VECTOR(const struct task_filter *) chains;
    VECTOR(struct task_filter) filters;
};

/* Covers every thread that lives throughout the call. Free `*seccomp` whatever the result. */
int task_facts_seccomp(pid_t pid, struct task_seccomp *seccomp, struct error *error);
void task_seccomp_free(struct task_seccomp *seccomp);
