/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: threads that park on a java.util.concurrent lock. */
#pragma once

/* When each thread entered the futex call that it is in, or 0 if it has left its last. The
 * collector reads this to date a wait that has not ended, so it is also kept for muted threads and
 * after the recording's end. The collector adds the calls that began before the recording. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u32);
    __type(value, __u64);
} futex_starts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, struct sampler_blocker);
    __type(value, __u8);
} idle_blockers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, struct sampler_image);
    __type(value, __u8);
} greeted_images SEC(".maps");

static __always_inline __u64 class_bits_of(const struct sampler_jvm *jvm, const __u64 header[2])
{
    return (jvm->class_offset ? header[1] : header[0]) >> jvm->class_shift & jvm->class_mask;
}

static __always_inline bool is_idle_class(const struct sampler_image *image, __u64 class_bits)
{
    struct sampler_blocker blocker = {*image, class_bits};
    return bpf_map_lookup_elem(&idle_blockers, &blocker);
}

/* 0 for a thread of another process than the targets. */
static __always_inline __u32 futex_key(struct task_struct *task)
{
    return is_in_scope(task, visible_pid(task)) ? visible_id(KERNEL_READ(task, thread_pid)) : 0;
}

/* A park is a futex call made while Thread.parkBlocker is set. A return probe on Unsafe_Park would
 * be cheaper for the rest of the host, but it replaces a return address that HotSpot reads. */
SEC("tp_btf/sys_enter")
int BPF_PROG(note_futex, void *registers, long number)
{
    struct task_struct *task = current_task();
    __u32 tid = number == CPU_FUTEX_NUMBER ? futex_key(task) : 0;
    if (!tid)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    bpf_map_update_elem(&futex_starts, &tid, &now_ns, BPF_ANY);
    struct sampler_header header = {.kind = SAMPLER_GREETING};
    __u8 yes = 1;
    if (identify_target(task, &header) && !bpf_map_lookup_elem(&greeted_images, &header.image) &&
        !bpf_ringbuf_output(&ring, &header, sizeof(header), BPF_RB_FORCE_WAKEUP))
        bpf_map_update_elem(&greeted_images, &header.image, &yes, BPF_ANY);
    return 0;
}

/* Returns when the call began, or 0 if that is not known. */
static __always_inline __u64 end_futex(struct task_struct *task)
{
    __u32 tid = futex_key(task);
    __u64 *entry = tid ? bpf_map_lookup_elem(&futex_starts, &tid) : NULL;
    __u64 start_ns = 0;
    if (entry) {
        start_ns = *entry;
        *entry = 0;
    } else if (tid) {
        bpf_map_update_elem(&futex_starts, &tid, &start_ns, BPF_ANY);
    }
    return start_ns;
}

/* Says whether the wait that `sample` has observed is to be sampled, and for how much it stands. */
static __always_inline bool weigh_wait(struct sample *sample, struct thinning *thinning,
                                       __u64 interval_ns)
{
    __u64 waited_ns = thinning->waited_ns + sample->observed;
    __u64 rest_ns = interval_ns ? waited_ns % interval_ns : 0;
    thinning->waited_ns = rest_ns;
    if (waited_ns == rest_ns)
        return false;
    /* Long waits are few and weigh much: thinning them would only add noise. */
    sample->count = sample->observed > THINNING_WINDOW_NS / SAMPLES_PER_DOUBLING
                        ? 1
                        : thin(thinning, sample->header.time_ns, 1);
    sample->weight = sample->count * (waited_ns - rest_ns);
    return sample->count != 0;
}

static __noinline void take_park(void *context)
{
    struct task_struct *task = current_task();
    __u32 event = EVENT_INDEX(settings.park_event);
    struct sample sample = {.header.event = event, .header.flags = SAMPLER_SLEEPING};
    __u64 start_ns = CPU_SYSCALL_NUMBER(user_register(task, CPU_WORD_SYSCALL)) == CPU_FUTEX_NUMBER
                         ? end_futex(task)
                         : 0;
    if (!start_ns || !identify_target(task, &sample.header))
        return;
    const struct sampler_jvm *jvm = bpf_map_lookup_elem(&jvms, &sample.header.image);
    struct thinning *thinning = bpf_map_lookup_elem(&thinnings, &event);
    if (!jvm || !thinning)
        return;
    sample.observed = sample.header.time_ns - start_ns;
    __u64 object = find_blocker(jvm, CURRENT_MEMORY(task));
    if (!object ||
        read_user(sample.object_header, sizeof(sample.object_header), object, CURRENT_MEMORY(task)))
        return;
    if (is_idle_class(&sample.header.image, class_bits_of(jvm, sample.object_header)))
        return;

    if (weigh_wait(&sample, thinning, settings.events[EVENT_INDEX(settings.park_event)].weight))
        send_snapshot(context, &sample, SAMPLER_OUTLET_MAIN);
}

SEC("tp_btf/sys_exit")
int sample_park(void *context)
{
    WITHOUT_PREEMPTION(take_park(context));
    return 0;
}
