/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The few kernel types that the sampler reads. The loader finds each field in the running kernel,
 * so building needs no BTF. */
#pragma once

#include "symbolizer/arch/cpu.h"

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
    unsigned long exec_vm;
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
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct thread_struct {
    CPU_THREAD_POINTER_DECLARATION;
};

struct sched_info {
    unsigned long long last_arrival;
    unsigned long long last_queued;
};

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct sigaction {
    void *sa_handler;
};

struct k_sigaction {
    struct sigaction sa;
};

struct sighand_struct {
    struct k_sigaction action[1];
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    struct mm_struct *oom_mm;
};

struct thread_info {
    __u32 cpu;
};

struct cfs_bandwidth {
    __u64 throttled_time;
};

struct task_group {
    struct task_group *parent;
    struct cfs_bandwidth cfs_bandwidth;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    void *stack;
    unsigned int flags;
    int on_cpu;
    int on_rq;
    int pid;
    int exit_code;
    unsigned int in_iowait : 1;
    struct task_group *sched_task_group;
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
    struct signal_struct *signal;
    struct sighand_struct *sighand;
    sigset_t blocked;
    unsigned long sas_ss_size;
    struct thread_struct thread;
};

/* Fields that have since been renamed or moved. */
struct task_struct___old {
    long state;
    unsigned int cpu;
};

/* Only its size is asked for. */
struct pt_regs___kernel {
    unsigned long sp;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

enum {
    TASK_STATE_INTERRUPTIBLE = 0x1,
    TASK_STATE_BLOCKED = 0x2,
    TASK_STATE_NO_LOAD = 0x400,
    TASK_FLAG_EXITING = 0x4,
    TASK_FLAG_IO_WORKER = 0x10,
    TASK_FLAG_KERNEL_THREAD = 0x200000,
    SIGNAL_GROUP_EXIT = 0x4,
};
