/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: the scheduler's side of `stalls`.
 *
 *     leaves its CPU            is woken               gets a CPU
 *           |------ the sleep ------|------ the queue ------|
 *
 * Either part is a stall if it is long and not idle waiting. The thread's stack is taken when it
 * runs again, so a context switch that ends no stall copies nothing. */
#pragma once

enum {
    /* A monitor's waiter that is woken in vain sleeps again within this much time on a CPU. */
    LONGEST_RETRY_NS = 2000 * 1000,
    /* A thread that is woken on its way off a CPU has left it within this time. */
    LONGEST_LEAVING_NS = 1000 * 1000,
    /* Long stalls are few and weigh much, so from this many times the shortest all are kept. */
    UNTHINNED_FACTOR = 10,
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, struct sampler_stall_thread);
} stall_threads SEC(".maps");

/* From then on, each switch has been seen. */
__u64 first_switch_ns;
bool stall_threads_were_full;

/* 0 for a thread whose stalls are not followed. */
static __always_inline __u32 stall_key(struct task_struct *task, __u32 pid)
{
    bool is_ordinary = !(KERNEL_READ(task, flags) &
                         (TASK_FLAG_KERNEL_THREAD | TASK_FLAG_IO_WORKER | TASK_FLAG_EXITING));
    return is_ordinary && pid != collector_pid && is_in_scope(task, pid)
               ? visible_id(KERNEL_READ(task, thread_pid))
               : 0;
}

static __always_inline struct sampler_stall_thread *add_stall_thread(__u32 tid)
{
    static const struct sampler_stall_thread blank;
    bpf_map_update_elem(&stall_threads, &tid, &blank, BPF_NOEXIST);
    struct sampler_stall_thread *thread = bpf_map_lookup_elem(&stall_threads, &tid);
    if (!thread)
        stall_threads_were_full = true;
    return thread;
}

static __always_inline bool is_lock_wait(const struct sampler_stall_thread *thread)
{
    return thread->reason == SAMPLER_STALL_MONITOR || thread->reason == SAMPLER_STALL_PARK;
}

static __always_inline long system_call_of(struct task_struct *task)
{
    return CPU_SYSCALL_NUMBER(user_register(task, CPU_WORD_SYSCALL));
}

/* As far as the kernel can tell it. */
static __always_inline __u16 reason_of_sleep(struct task_struct *task)
{
    long call = system_call_of(task);
    /* A fault on FUSE or under userfaultfd lets signals in. */
    if (call < 0 && task_state(task) == TASK_STATE_INTERRUPTIBLE)
        return SAMPLER_STALL_FAULT;
    if ((task_state(task) & (TASK_STATE_BLOCKED | TASK_STATE_NO_LOAD)) != TASK_STATE_BLOCKED)
        return call == CPU_FUTEX_NUMBER ? SAMPLER_STALL_UNREAD : SAMPLER_STALL_NONE;
    return call < 0                                         ? SAMPLER_STALL_FAULT
           : BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? SAMPLER_STALL_IO
                                                            : SAMPLER_STALL_KERNEL;
}

static __always_inline bool begin_sample(struct sample *sample)
{
    __builtin_memset(sample, 0, sizeof(*sample));
    sample->header.event = settings.stall_event;
    return identify_any_thread(current_task(), &sample->header);
}

/* Only the collector can describe a JVM, and it needs the image's key for that. */
static __always_inline void greet_collector(struct sampler_header *header)
{
    static const struct stall_image blank;
    header->kind = SAMPLER_GREETING;
    if (bpf_ringbuf_output(&ring, header, sizeof(*header), BPF_RB_FORCE_WAKEUP))
        return;
    bpf_map_update_elem(&stall_images, &header->image, &blank, BPF_NOEXIST);
    struct stall_image *image = bpf_map_lookup_elem(&stall_images, &header->image);
    if (image && !image->first_seen_ns)
        image->first_seen_ns = header->time_ns;
}

/* NULL at the first call. */
static __always_inline struct stall_image *meet_image(const struct sampler_image *key,
                                                      struct sample *sample)
{
    struct stall_image *image = bpf_map_lookup_elem(&stall_images, key);
    if (!image && begin_sample(sample))
        greet_collector(&sample->header);
    return image;
}

/* A JVM may run no thread for a while, and then pause at once. */
SEC("iter/task")
int meet_resting_jvms(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct sampler_header header = {.event = settings.stall_event};
    if (task && identify_any_thread(task, &header) && is_vm_thread(task))
        greet_collector(&header);
    return 0;
}

/* For the VM thread. A pause has no stack of its own. */
static __noinline void send_ended_pause(const struct sampler_jvm *jvm, struct stall_image *image,
                                        struct sample *sample)
{
    struct task_struct *task = current_task();
    if (!begin_sample(sample) || !follow_pauses(jvm, image, sample) ||
        sample->observed < shortest_stall_ns())
        return;
    sample->header.flags = SAMPLER_ANY_THREAD;
    sample->count = 1;
    sample->weight = sample->observed;
    struct sampler_snapshot *snapshot = bpf_ringbuf_reserve(&ring, sizeof(*snapshot), 0);
    if (!snapshot) {
        count_loss(sample, SAMPLER_OUTLET_MAIN);
        return;
    }
    set_extent(snapshot, &(struct stack_extent){});
    fill_snapshot(snapshot, sample, 0, CURRENT_MEMORY(task));
    bpf_ringbuf_submit(snapshot, wakeup_flag(SAMPLER_OUTLET_MAIN));
}

static __always_inline void note_java_sleep(const struct sampler_jvm *jvm,
                                            struct stall_image *image,
                                            const struct sampler_image *key, __u32 tid,
                                            struct sampler_stall_thread *thread)
{
    __u64 now_ns = thread->since_ns;
    end_watch(image, tid);
    find_lock(jvm, key, current_task(), thread);
    if (!is_lock_wait(thread))
        return;
    if (thread->lock == thread->unwon.monitor)
        thread->since_ns = thread->unwon.since_ns;
    else if (is_in_pause(jvm, image))
        thread->pause_number = image->pause_count + 1;
    struct stall_watch *watch = is_watching(key, image, now_ns) ? &image->heir : &image->watched;
    watch->tid = tid;
    watch->since_ns = thread->since_ns;
    watch->class_bits =
        thread->reason == SAMPLER_STALL_PARK ? class_bits_of(jvm, thread->object_header) : 0;
}

static __always_inline void note_leaving(struct stall_cpu *cpu, struct task_struct *task,
                                         bool sleeps, __u64 now_ns)
{
    __u32 pid = cpu->running_pid,
          tid = KERNEL_READ(task, flags) & TASK_FLAG_EXITING ? 0 : cpu->running_key;
    if (cpu->running_id != (__u32)KERNEL_READ(task, pid)) {
        pid = visible_pid(task);
        tid = stall_key(task, pid);
    }
    struct sampler_stall_thread *thread = tid ? bpf_map_lookup_elem(&stall_threads, &tid) : NULL;
    if (tid && !thread)
        thread = add_stall_thread(tid);
    if (!thread)
        return;
    thread->unwon.ran_ns += now_ns - thread->resumed_ns;
    if (thread->unwon.ran_ns > LONGEST_RETRY_NS)
        thread->unwon.monitor = 0;
    thread->since_ns = now_ns;
    thread->woken_ns = sleeps ? 0 : now_ns;
    thread->switches = count_switches(task);
    thread->throttled_ns = sleeps ? 0 : throttled_ns(task);
    thread->lock = thread->pause_number = thread->waker_tid = 0;
    thread->queue = sleeps ? 0 : bpf_get_smp_processor_id() + 1;
    thread->reason = sleeps ? reason_of_sleep(task) : SAMPLER_STALL_NONE;

    bool is_vm = is_vm_thread(task);
    /* Most sleeps are a pool's, at one depth. Those are read only if they turn out to be long. */
    __u64 sp = thread->reason == SAMPLER_STALL_UNREAD ? user_register(task, CPU_WORD_SP) : 0;
    if ((sp && sp != thread->idle_sp) || is_vm) {
        struct sampler_image key = image_of(task, pid);
        struct stall_image *image = meet_image(&key, &cpu->samples[SLOT_OTHER]);
        const struct sampler_jvm *jvm = image ? bpf_map_lookup_elem(&jvms, &key) : NULL;
        if (jvm && is_vm)
            send_ended_pause(jvm, image, &cpu->samples[SLOT_OTHER]);
        else if (jvm && jvm->stalls.pending_monitor)
            note_java_sleep(jvm, image, &key, tid, thread);
        if (sp && thread->reason != SAMPLER_STALL_UNREAD && !is_lock_wait(thread))
            thread->idle_sp = sp;
    }
    if (sleeps && (!thread->lock || thread->lock != thread->unwon.monitor))
        thread->unwon = (struct sampler_unwon){};
}

/* Returns whether it is to be looked at once it runs. */
static __always_inline bool note_coming(struct task_struct *task, __u32 tid, __u64 now_ns)
{
    struct sampler_stall_thread *thread = bpf_map_lookup_elem(&stall_threads, &tid);
    if (!thread)
        return false;
    thread->resumed_ns = now_ns;
    /* Its leaving was not seen, or it was no target for a while. */
    if (thread->switches != count_switches(task))
        return false;
    /* It was woken while it left, or else the kernel has not shown the wake-up. */
    if (!thread->woken_ns) {
        bool was_early = thread->woken_early_ns + LONGEST_LEAVING_NS > thread->since_ns;
        thread->woken_ns = !was_early                                  ? now_ns
                           : thread->woken_early_ns > thread->since_ns ? thread->woken_early_ns
                                                                       : thread->since_ns;
        thread->throttled_ns = throttled_ns(task);
    }
    return now_ns - thread->since_ns >= shortest_stall_ns() / 2 || is_lock_wait(thread) ||
           is_vm_thread(task);
}

static __always_inline void note_running(struct stall_cpu *cpu, struct task_struct *task,
                                         __u64 now_ns)
{
    cpu->running_id = KERNEL_READ(task, pid);
    cpu->running_pid = begin_slice(cpu, task, now_ns);
    __u32 tid = cpu->running_key = stall_key(task, cpu->running_pid);
    cpu->due_tid = tid && note_coming(task, tid, now_ns) ? tid : 0;
}

static __noinline void take_switch(const __u64 *arguments)
{
    bool is_preempted = arguments[0];
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    struct stall_cpu *cpu = find_cpu(bpf_get_smp_processor_id());
    if (!cpu)
        return;
    __u64 now_ns = bpf_ktime_get_ns();
    if (!first_switch_ns)
        first_switch_ns = now_ns;
    if (KERNEL_READ(previous, pid))
        note_leaving(cpu, previous, !is_preempted && task_state(previous), now_ns);
    note_running(cpu, next, now_ns);
}

/* Some kernels leave out a switch now and then, and do not count it as skipped. */
static __noinline void make_up_for_switch(void)
{
    struct stall_cpu *cpu = find_cpu(bpf_get_smp_processor_id());
    struct task_struct *task = current_task();
    if (cpu && first_switch_ns && cpu->running_id != (__u32)KERNEL_READ(task, pid))
        note_running(cpu, task, bpf_ktime_get_ns());
}

SEC("tp_btf/sched_switch")
int note_switch(void *context)
{
    take_switch(context);
    return 0;
}

static __always_inline __u16 take_saved_stack(void *context, __u64 stack[SAMPLER_KERNEL_FRAMES])
{
    const struct stall_cpu *cpu = context;
    bpf_probe_read_kernel(stack, sizeof(cpu->kernel_stack), cpu->kernel_stack);
    return cpu->kernel_depth;
}

/* Sends this CPU's sample with the current thread's stack: as a stall of `observed`, or as
 * evidence. `choice` is as in `struct sampler_unwon`. It is global, so that the verifier goes
 * through it once, and not for each way that leads to it. */
__noinline int send_stall(__u32 slot, __u64 choice)
{
    __u32 event = EVENT_INDEX(settings.stall_event);
    struct stall_cpu *cpu = find_cpu(bpf_get_smp_processor_id());
    struct thinning *thinning = bpf_map_lookup_elem(&thinnings, &event);
    if (!cpu || !thinning)
        return 0;
    struct sample *sample = &cpu->samples[slot % SLOT_COUNT];
    bool is_evidence = sample->header.reason >= SAMPLER_FIRST_EVIDENCE;
    if (!is_evidence && !is_chosen_thread(&sample->header))
        return 0;
    bool is_kept = is_evidence ? sample->header.reason == SAMPLER_EVIDENCE_OPERATION
                               : sample->observed >= UNTHINNED_FACTOR * shortest_stall_ns();
    __u64 count = is_kept  ? 1
                  : choice ? choice - 1
                           : thin(is_evidence ? &cpu->evidence_thinning : thinning,
                                  sample->header.time_ns, 1);
    sample->header.flags |= is_evidence ? SAMPLER_ANY_THREAD : 0;
    sample->count = is_evidence ? 0 : count;
    sample->weight = sample->count * sample->observed;
    if (count)
        send_snapshot_with(take_saved_stack, cpu, sample, CURRENT_MEMORY_BY_CALLS,
                           SAMPLER_OUTLET_MAIN);
    return 0;
}

/* For a sleep from before the recording. A process may have joined a cgroup at any time since. */
static __always_inline struct sampler_stall_thread *
add_sleeper(struct task_struct *task, __u32 tid, const struct sampler_image *key, __u64 now_ns)
{
    struct sampler_stall_thread *thread = add_stall_thread(tid);
    const struct stall_image *image = bpf_map_lookup_elem(&stall_images, key);
    __u64 since_ns = stall_threads_were_full                  ? 0
                     : settings.scope != SAMPLER_SCOPE_CGROUP ? first_switch_ns
                     : image                                  ? image->first_seen_ns
                                                              : 0;
    if (thread) {
        thread->since_ns = since_ns ?: now_ns;
        thread->switches = count_switches(task);
        thread->reason = reason_of_sleep(task);
    }
    return thread;
}

static __noinline void take_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0], *waker = current_task();
    __u32 pid = visible_pid(task), tid = stall_key(task, pid);
    if (!tid)
        return;
    __u64 now_ns = bpf_ktime_get_ns();
    struct sampler_image key = image_of(task, pid);
    struct sampler_stall_thread *thread =
        bpf_map_lookup_elem(&stall_threads, &tid) ?: add_sleeper(task, tid, &key, now_ns);
    if (!thread)
        return;
    /* A thread can be woken before it has left its CPU, or while it is preempted. */
    if (thread->woken_ns) {
        thread->woken_early_ns = now_ns;
        return;
    }
    thread->woken_ns = now_ns;
    thread->throttled_ns = throttled_ns(task);

    bool is_long = now_ns - thread->since_ns >= shortest_stall_ns();
    /* A timer wakes a thread from an interrupt of whichever runs. */
    if (KERNEL_READ(waker, group_leader) != KERNEL_READ(task, group_leader) ||
        !(is_long || is_vm_thread(task)) || system_call_of(waker) != CPU_FUTEX_NUMBER)
        return;
    const struct sampler_jvm *jvm = bpf_map_lookup_elem(&jvms, &key);
    if (!jvm)
        return;
    if (is_long && thread->reason == SAMPLER_STALL_UNREAD && jvm->stalls.pending_monitor)
        find_lock(jvm, &key, task, thread);
    bool ends_stall = is_long && is_lock_wait(thread);
    if (!ends_stall && !is_vm_thread(task))
        return;
    struct stall_cpu *cpu = find_cpu(bpf_get_smp_processor_id());
    if (!cpu || !begin_sample(&cpu->samples[SLOT_OTHER]))
        return;
    struct sample *sample = &cpu->samples[SLOT_OTHER];
    sample->header.reason = SAMPLER_EVIDENCE_RELEASE;
    thread->waker_tid = sample->header.tid;
    if (!ends_stall) {
        struct stall_image *image = bpf_map_lookup_elem(&stall_images, &key);
        if (!image || !jvm->stalls.pause_count || is_in_pause(jvm, image))
            return;
        image->asker_tid = sample->header.tid;
        sample->header.reason = SAMPLER_EVIDENCE_REQUEST;
    }
    send_stall(SLOT_OTHER, 0);
}

SEC("tp_btf/sched_waking")
int note_waking(void *context)
{
    take_waking(context);
    return 0;
}

/* A thread on its way into or out of a wait may only have stopped for the pause. */
static __always_inline bool has_ended_with_pause(const struct stall_image *image,
                                                 const struct sampler_stall_thread *thread)
{
    return thread->pause_number > image->pause_count ||
           (thread->pause_number == image->pause_count && thread->pause_number &&
            thread->woken_ns < image->ended_ns + shortest_stall_ns());
}

static __always_inline void end_java_sleep(const struct sampler_jvm *jvm,
                                           const struct stall_image *image,
                                           const struct sampler_image *key,
                                           struct sampler_stall_thread *thread)
{
    if (thread->reason == SAMPLER_STALL_UNREAD)
        find_lock(jvm, key, current_task(), thread);
    if (is_lock_wait(thread))
        thread->idle_sp = 0;
    if (has_ended_with_pause(image, thread))
        thread->reason = SAMPLER_STALL_IDLE;
    if (thread->reason != SAMPLER_STALL_MONITOR)
        return;
    bool is_unwon =
        jvm->stalls.monitor_owner && read_counter(thread->lock + jvm->stalls.monitor_owner);
    thread->reason = is_unwon ? SAMPLER_STALL_UNWON_MONITOR : SAMPLER_STALL_MONITOR;
    thread->unwon.monitor = is_unwon ? thread->lock : 0;
    thread->unwon.since_ns = thread->since_ns;
    thread->unwon.ran_ns = 0;
}

/* Sets the reason if the sleep was a stall. */
static __always_inline void judge_sleep(const struct sampler_stall_thread *thread,
                                        struct sample *sample)
{
    sample->observed = thread->woken_ns - thread->since_ns;
    if (thread->reason < SAMPLER_FIRST_STALL || sample->observed < shortest_stall_ns())
        return;
    sample->header.reason = thread->reason;
    sample->header.waker_tid = thread->waker_tid;
    sample->header.lock_id = thread->lock >> 3;
    sample->with_kernel_stack = !thread->lock;
    __builtin_memcpy(sample->object_header, thread->object_header, sizeof(sample->object_header));
}

static __always_inline void judge_queue(const struct sampler_stall_thread *thread,
                                        const struct stall_cpu *cpu, struct sample *sample)
{
    sample->observed = sample->header.time_ns - thread->woken_ns;
    sample->header.tick = sample->header.lag_us = 0;
    sample->header.flags = SAMPLER_RUNNABLE;
    sample->with_kernel_stack = false;
    __s64 held_back_ns = throttled_ns(current_task()) - thread->throttled_ns;
    sample->header.reason =
        2 * held_back_ns > (__s64)sample->observed ? SAMPLER_STALL_THROTTLED : SAMPLER_STALL_CPU;
    /* A CPU that goes idle takes a thread from another. */
    if (sample->header.reason == SAMPLER_STALL_CPU &&
        !blame_neighbour(cpu, thread->woken_ns, sample))
        blame_neighbour(find_cpu(thread->queue - 1), thread->woken_ns, sample);
}

static __noinline void take_resumption(void *context)
{
    struct stall_cpu *cpu = find_cpu(bpf_get_smp_processor_id());
    __u32 tid = cpu ? cpu->due_tid : 0;
    if (!tid)
        return;
    cpu->due_tid = 0;
    struct task_struct *task = current_task();
    struct sampler_stall_thread *thread = bpf_map_lookup_elem(&stall_threads, &tid);
    struct sample *sample = &cpu->samples[SLOT_RESUMED];
    struct sampler_image key = image_of(task, visible_pid(task));
    if (!thread || visible_id(KERNEL_READ(task, thread_pid)) != tid)
        return;
    struct stall_image *image = bpf_map_lookup_elem(&stall_images, &key);
    const struct sampler_jvm *jvm = image ? bpf_map_lookup_elem(&jvms, &key) : NULL;
    /* Also after the recording's end, when the collector asks since when a thread has waited. */
    if (jvm)
        end_java_sleep(jvm, image, &key, thread);
    bool is_vm = is_vm_thread(task);
    if (jvm && is_vm)
        send_ended_pause(jvm, image, sample);
    if (!begin_sample(sample))
        return;
    sample->header.flags = SAMPLER_SLEEPING;

    __u64 now_ns = sample->header.time_ns, queued_ns = now_ns - thread->woken_ns;
    sample->header.lag_us = queued_ns / 1000;
    judge_sleep(thread, sample);
    bool has_stalled = sample->header.reason;
    if (sample->with_kernel_stack)
        cpu->kernel_depth = take_kernel_stack(context, cpu->kernel_stack);
    if (jvm)
        end_watch(image, tid);
    if (jvm && !has_stalled && thread->reason != SAMPLER_STALL_IDLE &&
        (is_vm || now_ns - thread->since_ns >= shortest_stall_ns() / 2))
        sample->header.reason = find_evidence(jvm, image, &sample->header, is_vm,
                                              system_call_of(task) == CPU_FUTEX_NUMBER);
    if (sample->header.reason)
        send_stall(SLOT_RESUMED, has_stalled ? thread->unwon.choice : 0);
    if (has_stalled)
        thread->unwon.choice = sample->count + 1;
    if (queued_ns >= shortest_stall_ns()) {
        judge_queue(thread, cpu, sample);
        send_stall(SLOT_RESUMED, 0);
    }
}

/* These two run as a thread returns from the scheduler. The first needs Linux 6.16. */
SEC("tp_btf/sched_exit_tp")
int sample_resumed(void *context)
{
    make_up_for_switch();
    take_resumption(context);
    return 0;
}

SEC("kprobe")
int probe_resumed(void *context)
{
    make_up_for_switch();
    take_resumption(context);
    return 0;
}

/* A thread that holds others up while it runs shows itself only to a clock. */
SEC("perf_event")
int sample_suspect(void *context)
{
    struct task_struct *task = current_task();
    struct stall_cpu *cpu = find_cpu(bpf_get_smp_processor_id());
    __u32 pid = visible_pid(task);
    if (!cpu || !stall_key(task, pid))
        return 0;
    struct sample *sample = &cpu->samples[SLOT_OTHER];
    struct sampler_image key = image_of(task, pid);
    struct stall_image *image = meet_image(&key, sample);
    const struct sampler_jvm *jvm = image ? bpf_map_lookup_elem(&jvms, &key) : NULL;
    if (!jvm)
        return 0;
    bool is_vm = is_vm_thread(task);
    if (is_vm)
        send_ended_pause(jvm, image, sample);
    if (!begin_sample(sample))
        return 0;
    sample->header.reason = find_evidence(jvm, image, &sample->header, is_vm, false);
    if (sample->header.reason)
        send_stall(SLOT_OTHER, 0);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(end_stall_thread, struct task_struct *task)
{
    __u32 tid = visible_id(KERNEL_READ(task, thread_pid));
    bpf_map_delete_elem(&stall_threads, &tid);
    return 0;
}
