/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: threads that park on a java.util.concurrent lock. */
#pragma once

/* When each thread entered the futex call that it is in. */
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

/* A park is a futex call made while Thread.parkBlocker is set. A return probe on Unsafe_Park would
 * be cheaper for the rest of the host, but it replaces a return address that HotSpot reads. */
SEC("tp_btf/sys_enter")
int BPF_PROG(note_futex, void *registers, long number)
{
    struct sampler_header header = {.kind = SAMPLER_GREETING};
    if (number != SYSCALL_FUTEX || !identify_target(bpf_get_current_task_btf(), &header))
        return 0;
    bpf_map_update_elem(&futex_starts, &header.tid, &header.time_ns, BPF_ANY);
    __u8 yes = 1;
    if (!bpf_map_lookup_elem(&greeted_images, &header.image) &&
        !bpf_ringbuf_output(&ring, &header, sizeof(header), BPF_RB_FORCE_WAKEUP))
        bpf_map_update_elem(&greeted_images, &header.image, &yes, BPF_ANY);
    return 0;
}

SEC("tp_btf/sys_exit")
int sample_park(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 event = EVENT_INDEX(settings.park_event);
    struct sample sample = {.header.event = event, .header.flags = SAMPLER_SLEEPING};
    if (user_register(task, WORD_SYSCALL) != SYSCALL_FUTEX ||
        !identify_target(task, &sample.header))
        return 0;
    const struct sampler_jvm *jvm = bpf_map_lookup_elem(&jvms, &sample.header.image);
    __u64 *start_ns = bpf_map_lookup_elem(&futex_starts, &sample.header.tid);
    struct thinning *thinning = bpf_map_lookup_elem(&thinnings, &event);
    if (!jvm || !start_ns || !*start_ns || !thinning)
        return 0;
    sample.observed = sample.header.time_ns - *start_ns;
    *start_ns = 0;
    __u64 object = find_blocker(jvm, CURRENT_MEMORY(task));
    if (!object ||
        read_user(sample.object_header, sizeof(sample.object_header), object, CURRENT_MEMORY(task)))
        return 0;
    __u64 class_word = jvm->class_offset ? sample.object_header[1] : sample.object_header[0];
    struct sampler_blocker blocker = {sample.header.image,
                                      class_word >> jvm->class_shift & jvm->class_mask};
    if (bpf_map_lookup_elem(&idle_blockers, &blocker))
        return 0;

    __u64 interval_ns = settings.events[EVENT_INDEX(settings.park_event)].weight;
    __u64 waited_ns = thinning->waited_ns + sample.observed;
    __u64 rest_ns = interval_ns ? waited_ns % interval_ns : 0;
    thinning->waited_ns = rest_ns;
    if (waited_ns == rest_ns)
        return 0;
    /* Long waits are few and weigh much: thinning them would only add noise. */
    sample.count = sample.observed > THINNING_WINDOW_NS / SAMPLES_PER_DOUBLING
                       ? 1
                       : thin(thinning, sample.header.time_ns, 1);
    sample.weight = sample.count * (waited_ns - rest_ns);
    if (sample.count)
        send_snapshot(context, &sample);
    return 0;
}
