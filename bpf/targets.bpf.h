/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: which tasks are targets, and their ids in the collector's namespace. */
#pragma once

enum { MAX_CGROUP_DEPTH = 24 };

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, __u64);
} target_pids SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u32);
    __type(value, struct sampler_mute);
} muted_threads SEC(".maps");

/* Set by meet_collector. */
__u32 collector_level;
__u32 collector_pid;
__u64 collector_namespace;
/* Set by the collector outside the recording's time. */
bool is_stopped;

/* The kernel's struct upid. */
struct id_in_namespace {
    __u32 id;
    __u64 namespace;
};

static __always_inline struct id_in_namespace id_at_level(struct pid *pid, __u32 level)
{
    struct id_in_namespace found = {};
    __u64 numbers = (__u64)pid + bpf_core_field_offset(pid->numbers);
    bpf_probe_read_kernel(&found, sizeof(found), (void *)(numbers + level * sizeof(found)));
    return found;
}

/* 0 for a task that the collector cannot see, and for the idle task. */
static __always_inline __u32 visible_id(struct pid *pid)
{
    if (KERNEL_READ(pid, level) < collector_level)
        return 0;
    struct id_in_namespace found = id_at_level(pid, collector_level);
    return found.namespace == collector_namespace ? found.id : 0;
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
    return visible_id(KERNEL_READ(task, group_leader, thread_pid));
}

/* Run once by the collector, in its own context. Returns 0 if the sampler can work. */
SEC("raw_tp")
int meet_collector(const __u64 *arguments)
{
    struct pid *pid = KERNEL_READ(current_task(), group_leader, thread_pid);
    struct id_in_namespace own = id_at_level(pid, KERNEL_READ(pid, level));
    collector_level = KERNEL_READ(pid, level);
    collector_namespace = own.namespace;
    collector_pid = own.id;
    return !find_registers(arguments);
}

/* `target_pids` has a bit for each pid, 64 to an entry, so that it holds any number of children. */
static __always_inline bool is_target_pid(__u32 pid)
{
    __u32 key = pid / 64;
    __u64 *bits = bpf_map_lookup_elem(&target_pids, &key);
    return bits && (*bits >> pid % 64 & 1);
}

/* In the hierarchy of the targets' cgroup. */
static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    if (!settings.cgroup_controller)
        return BPF_CORE_READ(set, dfl_cgrp);
    struct cgroup_subsys_state *state = NULL;
    __u64 states = (__u64)set + bpf_core_field_offset(set->subsys);
    bpf_probe_read_kernel(&state, sizeof(void *), (void **)states + settings.cgroup_controller - 1);
    return BPF_CORE_READ(state, cgroup);
}

static __always_inline bool is_in_cgroup(struct task_struct *task)
{
    struct cgroup *cgroup = cgroup_of(task);
    for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

static __always_inline bool is_in_thread_ranges(__u32 tid)
{
    for (__u32 i = 0; i < SAMPLER_MAX_THREAD_RANGES && i < settings.thread_range_count; i++) {
        if (tid >= settings.thread_ranges[i].first && tid <= settings.thread_ranges[i].last)
            return true;
    }
    return !settings.thread_range_count;
}

static __always_inline bool is_muted(const struct sampler_header *header)
{
    struct sampler_mute *mute = bpf_map_lookup_elem(&muted_threads, &header->tid);
    const __u64 *name = (const __u64 *)header->name;
    return mute && header->time_ns < mute->until_ns && mute->name[0] == name[0] &&
           mute->name[1] == name[1];
}

static __always_inline bool is_in_scope(struct task_struct *task, __u32 pid)
{
    return pid && (settings.scope != SAMPLER_SCOPE_PIDS || is_target_pid(pid)) &&
           (settings.scope != SAMPLER_SCOPE_CGROUP || is_in_cgroup(task));
}

static __always_inline struct sampler_image image_of(struct task_struct *task, __u32 pid)
{
    return (struct sampler_image){KERNEL_READ(task, group_leader, start_time), pid,
                                  KERNEL_READ(task, self_exec_id)};
}

/* Fills `header` if the process is a target. Nothing but its ids is read before that is known. */
static __always_inline bool identify_any_thread(struct task_struct *task,
                                                struct sampler_header *header)
{
    __u32 pid = visible_pid(task);
    if (is_stopped || !is_in_scope(task, pid))
        return false;

    struct pid *ids = KERNEL_READ(task, thread_pid);
    header->tid = visible_id(ids);
    if (!header->tid)
        return false;
    header->inner_tid = id_at_level(ids, KERNEL_READ(ids, level)).id;
    header->time_ns = bpf_ktime_get_ns();
    header->image = image_of(task, pid);
    bpf_probe_read_kernel_str(header->name, sizeof(header->name), task->comm);
    return true;
}

static __always_inline bool is_chosen_thread(const struct sampler_header *header)
{
    return is_in_thread_ranges(header->tid) && (!settings.has_thread_names || !is_muted(header));
}

static __always_inline bool identify_target(struct task_struct *task, struct sampler_header *header)
{
    return identify_any_thread(task, header) && is_chosen_thread(header);
}

/* Decides for each new task whether its id is a target. So a reused pid is struck off here, not at
 * the old target's exit, whose last moments in the kernel are still sampled. */
SEC("tp_btf/task_newtask")
int BPF_PROG(note_new_task, struct task_struct *task)
{
    __u32 tid = visible_id(KERNEL_READ(task, thread_pid));
    __u32 key = tid / 64;
    __u64 none = 0;
    bool wanted = settings.follow_children && tid && KERNEL_READ(task, group_leader) == task &&
                  is_target_pid(visible_pid(current_task()));
    if (wanted)
        bpf_map_update_elem(&target_pids, &key, &none, BPF_NOEXIST);
    /* No other task changes this bit meanwhile, so an addition sets or clears it. */
    __u64 *bits = bpf_map_lookup_elem(&target_pids, &key), bit = 1ULL << tid % 64;
    if (bits && wanted != ((*bits & bit) != 0))
        __sync_fetch_and_add(bits, wanted ? bit : -bit);
    return 0;
}
