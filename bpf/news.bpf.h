/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: noticing what the collector must hear of at once, because it can be read
 * only while the process lives, or before its JVM replaces it. */
#pragma once

enum {
    DIGEST_COUNT = 1024,
    /* A process's first snapshot in each 8.6 s is news too: it may have been idle for long. */
    DIGEST_TIME_SHIFT = 33,
};

/* By pid, of the last snapshot. Processes that share a place only make more news. */
__u32 digests[DIGEST_COUNT];

static __always_inline __u64 add_to_digest(__u64 digest, __u64 value)
{
    return (digest ^ value) * 0x9e3779b97f4a7c15ULL;
}

/* A snapshot is news if its image, that one's amount of mapped code or any of its JVM's counts has
 * changed since the last. */
static __always_inline void note_snapshot(const struct sampler_snapshot *snapshot,
                                          struct task_struct *task)
{
    const struct sampler_image *image = &snapshot->header.image;
    __u64 digest = add_to_digest(image->start_ns, image->exec_id);
    digest = add_to_digest(digest, snapshot->header.time_ns >> DIGEST_TIME_SHIFT);
    digest = add_to_digest(digest, KERNEL_READ(task, mm, exec_vm));
#pragma unroll
    for (int i = 0; i < SAMPLER_JVM_COUNTS; i++)
        digest = add_to_digest(digest, snapshot->jvm_counts[i].value);
    __u32 *known = &digests[image->pid % DIGEST_COUNT];
    if (*known != digest >> 32) {
        *known = digest >> 32;
        bell.news = SAMPLER_ALARM_ON_NEWS;
    }
}

/* perf's records tell the rest, but wake nobody. */
static __always_inline void note_process(struct task_struct *task)
{
    if (!is_in_scope(task, visible_pid(task)))
        return;
    bell.news = SAMPLER_ALARM_ON_NEWS;
    struct sampler_header knock = {.kind = SAMPLER_KNOCK};
    if (bell.alarm)
        bpf_ringbuf_output(&ring, &knock, sizeof(knock), wakeup_flag(SAMPLER_OUTLET_MAIN));
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(note_fork, struct task_struct *parent, struct task_struct *child)
{
    if (KERNEL_READ(child, group_leader) == child)
        note_process(parent);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(note_exec, struct task_struct *task)
{
    note_process(task);
    return 0;
}
