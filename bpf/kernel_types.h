/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The few kernel types that the sampler reads. The loader finds each field in the running kernel,
 * so building needs no BTF. */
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

struct mm_struct {
    unsigned long start_code;
    unsigned long start_stack;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct thread_struct {
    unsigned long fsbase;
};

struct sched_info {
    unsigned long long last_arrival;
    unsigned long long last_queued;
};

struct task_struct {
    unsigned int __state;
    unsigned int flags;
    int on_cpu;
    struct sched_info sched_info;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long nvcsw;
    unsigned long nivcsw;
    __u64 start_time;
    char comm[16];
    __u64 self_exec_id;
    struct css_set *cgroups;
    struct thread_struct thread;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

enum {
    TASK_FLAG_EXITING = 0x4,
    TASK_FLAG_IO_WORKER = 0x10,
    TASK_FLAG_KERNEL_THREAD = 0x200000,
};
