/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: a JVM's pauses, and its threads' waits for locks.
 *
 * The VM thread counts each safepoint as it begins, adds the time to reach it once all threads have
 * stopped, and adds its length as it ends. So these counters, read whenever that thread leaves or
 * gets a CPU, give each pause as the JVM's own log has it. */
#pragma once

/* A wait may never end, and its blocker's class may never be looked into. */
#define LONGEST_WATCH_NS 10000000000ULL

struct stall_image {
    __u64 first_seen_ns;
    /* The counters, and the time, when it was last found between two pauses; 0 at first. */
    __u64 calm_ns;
    __u64 pause_count, pause_ns, sync_ns, collections;
    /* Of the last pause. */
    __u64 ended_ns;
    /* The thread that has woken the VM thread since the last pause. */
    __u32 asker_tid;
    bool has_shown_operation;
    /* One wait for a lock. Only while that lasts long are others' stacks taken to explain it. The
     * latest of the waits that began meanwhile is its heir. */
    struct stall_watch {
        __u64 tid, since_ns, class_bits;
    } watched, heir;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, struct sampler_image);
    __type(value, struct stall_image);
} stall_images SEC(".maps");

static __always_inline __u64 shortest_stall_ns(void)
{
    return settings.events[EVENT_INDEX(settings.stall_event)].weight;
}

static __always_inline bool is_vm_thread(struct task_struct *task)
{
    static const union {
        char text[SAMPLER_NAME_BYTES];
        __u64 words[2];
    } wanted = {SAMPLER_VM_THREAD};
    /* Older kernels leave the rest of an earlier name behind the NUL. */
    __u64 mask = (1ULL << 8 * (sizeof(SAMPLER_VM_THREAD) - 8)) - 1;
    return name_word(task, 0) == wanted.words[0] && (name_word(task, 1) & mask) == wanted.words[1];
}

static __always_inline __u64 read_counter(__u64 address)
{
    return address ? user_word(address, CURRENT_MEMORY(NULL)) : 0;
}

static __always_inline bool is_in_pause(const struct sampler_jvm *jvm,
                                        const struct stall_image *image)
{
    return image->calm_ns && read_counter(jvm->stalls.pause_count) != image->pause_count;
}

/* For the VM thread. If a pause has ended since the last call, it fills `sample` for that. */
static __always_inline bool follow_pauses(const struct sampler_jvm *jvm, struct stall_image *image,
                                          struct sample *sample)
{
    const struct sampler_stall_places *places = &jvm->stalls;
    /* Zeros from before the places are known would make all of the JVM's past one pause. */
    if (!places->pause_count)
        return false;
    __u64 count = read_counter(places->pause_count), pause_ns = read_counter(places->pause_ns);
    bool has_ended = image->calm_ns && pause_ns > image->pause_ns;
    if (image->calm_ns && count != image->pause_count && !has_ended)
        return false;
    __u64 sync_ns = read_counter(places->sync_ns), collections = 0;
    for (int i = 0; i < SAMPLER_COLLECTORS; i++)
        collections += read_counter(places->collection_starts[i]);

    sample->header.reason =
        collections != image->collections ? SAMPLER_STALL_COLLECTION : SAMPLER_STALL_SAFEPOINT;
    sample->header.waker_tid = image->asker_tid;
    sample->object_header[0] = sync_ns - image->sync_ns;
    sample->observed =
        pause_ns - image->pause_ns + (places->counts_sync_apart ? sync_ns - image->sync_ns : 0);
    if (has_ended) {
        image->asker_tid = 0;
        image->ended_ns = sample->header.time_ns;
    }
    image->has_shown_operation = false;
    image->calm_ns = sample->header.time_ns;
    image->pause_count = count;
    image->pause_ns = pause_ns;
    image->sync_ns = sync_ns;
    image->collections = collections;
    return has_ended;
}

/* For a thread of the current process, in a futex call: sets the reason and the lock of its sleep.
 */
static __always_inline void find_lock(const struct sampler_jvm *jvm,
                                      const struct sampler_image *image, struct task_struct *task,
                                      struct sampler_stall_thread *thread)
{
    struct user_memory memory = CURRENT_MEMORY(task);
    const struct sampler_stall_places *places = &jvm->stalls;
    __u64 java_thread = find_java_thread(jvm, memory);
    thread->reason = SAMPLER_STALL_NONE;
    /* The JVM's own threads have another structure in that place, and no last Java frame. */
    __u64 sp = user_register(memory.task, CPU_WORD_SP);
    if (!java_thread || !places->pending_monitor ||
        user_word(java_thread + jvm->anchor_sp_offset, memory) - sp > bytes_to_top(memory.task, sp))
        return;
    __u64 monitor = user_word(java_thread + places->pending_monitor, memory);
    __u64 object = monitor ? user_word(monitor + places->monitor_object, memory)
                           : reference_field(jvm, thread_object(jvm, java_thread, memory),
                                             jvm->park_blocker_offset, memory);
    if (monitor && places->monitor_has_handle)
        object = uncolor(jvm, user_word(object, memory));
    thread->lock = monitor ?: object;
    if (!thread->lock)
        return;
    read_user(thread->object_header, sizeof(thread->object_header), object, memory);
    thread->reason = monitor ? SAMPLER_STALL_MONITOR
                     : is_idle_class(image, class_bits_of(jvm, thread->object_header))
                         ? SAMPLER_STALL_IDLE
                         : SAMPLER_STALL_PARK;
}

static __always_inline bool is_watching(const struct sampler_image *key,
                                        const struct stall_image *image, __u64 now_ns)
{
    return image->watched.tid && now_ns < image->watched.since_ns + LONGEST_WATCH_NS &&
           !is_idle_class(key, image->watched.class_bits);
}

static __always_inline void end_watch(struct stall_image *image, __u32 tid)
{
    if (image->heir.tid == tid)
        image->heir.tid = 0;
    if (image->watched.tid == tid) {
        image->watched = image->heir;
        image->heir.tid = 0;
    }
}

/* Why the current thread's stack may come to explain a stall, if it may. */
static __always_inline __u16 find_evidence(const struct sampler_jvm *jvm, struct stall_image *image,
                                           const struct sampler_header *header, bool is_vm,
                                           bool has_slept)
{
    __u64 since_ns = header->time_ns - shortest_stall_ns() / 2;
    if (image->calm_ns < since_ns && is_in_pause(jvm, image)) {
        bool is_reached = read_counter(jvm->stalls.sync_ns) != image->sync_ns;
        if (is_vm && is_reached && !image->has_shown_operation) {
            image->has_shown_operation = true;
            return SAMPLER_EVIDENCE_OPERATION;
        }
        /* A sleeper holds up no pause. It may still hold a lock, whenever it happens to wake. */
        if (!is_vm && !is_reached && !has_slept)
            return SAMPLER_EVIDENCE_LATE;
    }
    return !is_vm && image->watched.since_ns < since_ns &&
                   is_watching(&header->image, image, header->time_ns)
               ? SAMPLER_EVIDENCE_ACTIVITY
               : SAMPLER_STALL_NONE;
}
