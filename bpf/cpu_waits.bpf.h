/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: why a thread that could run got no CPU. */
#pragma once

enum { RECENT_SLICES = 8, QUOTA_DEPTH = 8 };
enum sample_slot { SLOT_OTHER, SLOT_RESUMED, SLOT_COUNT };

/* One thread's turn on a CPU. All but its start are zeros if the collector cannot see it. */
struct slice {
    __u64 start_ns;
    __u32 pid;
    __u64 name[SAMPLER_NAME_BYTES / 8];
};

struct stall_cpu {
    /* When it last stopped being idle, or -1 while it is. */
    __u64 busy_since_ns;
    __u32 newest_slice;
    /* The thread that has just come, if it is to be looked at once it runs. */
    __u32 due_tid;
    /* The kernel's id of the thread that has the CPU, and its visible_pid() and stall_key(). */
    __u32 running_id, running_pid, running_key;
    struct slice slices[RECENT_SLICES];
    struct thinning evidence_thinning;
    /* A program's stack has no room for them. A thread's return can be interrupted by the other
     * programs, which all run with interrupts off. */
    struct sample samples[SLOT_COUNT];
    /* Of the sample in SLOT_RESUMED. */
    __u64 kernel_depth, kernel_stack[SAMPLER_KERNEL_FRAMES];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct stall_cpu);
} stall_cpus SEC(".maps");

static __always_inline struct stall_cpu *find_cpu(__u32 number)
{
    return bpf_map_lookup_elem(&stall_cpus, &number);
}

/* Returns the task's pid as visible_pid() does. */
static __always_inline __u32 begin_slice(struct stall_cpu *cpu, struct task_struct *task,
                                         __u64 now_ns)
{
    if (!KERNEL_READ(task, pid)) {
        cpu->busy_since_ns = -1;
        return 0;
    }
    if (cpu->busy_since_ns > now_ns)
        cpu->busy_since_ns = now_ns;
    struct slice *slice = &cpu->slices[++cpu->newest_slice % RECENT_SLICES];
    __u32 pid = visible_pid(task);
    *slice = (struct slice){now_ns, .pid = pid};
    if (pid) {
        slice->name[0] = name_word(task, 0);
        slice->name[1] = name_word(task, 1);
    }
    return pid;
}

/* Names the thread that had the longest of the last turns on a CPU that was busy throughout. */
static __always_inline bool blame_neighbour(const struct stall_cpu *cpu, __u64 from_ns,
                                            struct sample *sample)
{
    if (!cpu || cpu->busy_since_ns > from_ns)
        return false;
    __u64 end_ns = sample->header.time_ns, longest_ns = 0;
    __u32 newest = cpu->newest_slice;
    for (__u32 i = 0; i < RECENT_SLICES && end_ns > from_ns; i++) {
        const struct slice *slice = &cpu->slices[(newest - i) % RECENT_SLICES];
        if (!slice->start_ns)
            break;
        __u64 start_ns = slice->start_ns > from_ns ? slice->start_ns : from_ns;
        if (start_ns + longest_ns < end_ns) {
            longest_ns = end_ns - start_ns;
            sample->header.rival_pid = slice->pid ?: SAMPLER_UNSEEN_RIVAL;
            __builtin_memcpy(sample->object_header, slice->name, sizeof(slice->name));
        }
        end_ns = start_ns;
    }
    return true;
}

/* Grows while the quota of the task's cgroup, or of one above it, is used up. */
static __always_inline __u64 throttled_ns(struct task_struct *task)
{
    if (!bpf_core_field_exists(task->sched_task_group) ||
        !bpf_core_field_exists(task->sched_task_group->cfs_bandwidth.throttled_time))
        return 0;
    __u64 sum_ns = 0;
    struct task_group *group = KERNEL_READ(task, sched_task_group);
    for (int depth = 0; depth < QUOTA_DEPTH && KERNEL_READ(group, parent); depth++) {
        sum_ns += KERNEL_READ(group, cfs_bandwidth.throttled_time);
        group = KERNEL_READ(group, parent);
    }
    return sum_ns;
}
