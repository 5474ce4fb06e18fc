/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The kernel types that task_facts.bpf.c reads. The loader finds each field in the running
 * kernel. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
    int nr;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct sigaction {
    void (*sa_handler)(int);
};

struct k_sigaction {
    struct sigaction sa;
};

struct sighand_struct {
    struct k_sigaction action[1];
};

struct sock_filter {
    __u16 code;
};

struct sock_fprog_kern {
    __u16 len;
    struct sock_filter *filter;
};

struct bpf_prog {
    struct sock_fprog_kern *orig_prog;
};

struct seccomp_filter {
    struct seccomp_filter *prev;
    struct bpf_prog *prog;
};

struct seccomp {
    int mode;
    struct seccomp_filter *filter;
};

struct task_struct {
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct sighand_struct *sighand;
    struct seccomp seccomp;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
