/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: the wall clock. No task is woken, and one that has not run since its last
 * record sends nothing.
 *
 * The kernel's task iterator takes a microsecond a thread, even for one that sleeps. So a pass over
 * all threads also lists them, and while none comes or goes, a tick only scans that list and has
 * the iterator visit the few that stirred. Even a look at a sleeping task misses the CPU's caches,
 * so a long list is scanned with the help of a table of wake-ups. */
#pragma once

enum { ITERATE_NEXT, ITERATE_AGAIN_LATER };
enum { KERNEL_STACK_TRIES = 3 };
enum {
    WAKEUP_PLACES = 16384,
    /* A task is looked at after so many ticks in any case: the kernel may have hidden a wake-up. */
    LONGEST_TRUST_TICKS = 64,
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, struct sampler_wall_thread);
} wall_threads SEC(".maps");

struct wall_slot {
    /* Holds no reference: it is only compared through, and its thread's exit renews the list. */
    __u64 sleeping_task;
    __u64 switches;
    /* The last tick at which it was such that only a wake-up could move it, or 0. */
    __u64 asleep_tick;
    __u32 tid;
    __u32 wakeup_place;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct wall_slot);
} wall_slots SEC(".maps");

/* A snapshot is built here, because a reservation held over a page fault would block the ring. Only
 * one thread of the collector iterates. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct sampler_snapshot) + SAMPLER_STACK_BYTES + PAGE_BYTES);
} wall_scratch SEC(".maps");

struct sampler_wall wall;
/* By the kernel's id of a thread: the last tick after whose start one with such an id was woken. */
__u64 wakeup_ticks[WAKEUP_PLACES];

static __always_inline __u64 count_switches(struct task_struct *task)
{
    volatile struct task_struct *now = task;
    return KERNEL_READ(now, nvcsw) + KERNEL_READ(now, nivcsw);
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
    /* The field's size varies between kernels, but its first byte tells. */
    __u8 on_cpu = 0;
    bpf_core_read(&on_cpu, sizeof(on_cpu), &task->on_cpu);
    return on_cpu;
}

/* -1 on a kernel for a single CPU, which has no such field. */
static __always_inline int cpu_of(struct task_struct *task)
{
    struct task_struct___old *old = (void *)task;
    if (bpf_core_field_exists(task->thread_info.cpu))
        return KERNEL_READ(task, thread_info.cpu);
    return bpf_core_field_exists(old->cpu) ? KERNEL_READ(old, cpu) : -1;
}

/* Whether the task waits for a CPU only because the iterating thread has just taken it. */
static __always_inline bool was_displaced_by_us(struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info.last_queued) &&
           KERNEL_READ(task, sched_info.last_queued) ==
               KERNEL_READ(current_task(), sched_info.last_arrival);
}

/* The helper unwinds into a buffer of the CPU's, and older kernels leave preemption on meanwhile.
 * So its answer counts only if no other thread has run here. Without one, a frame has no name. */
static __always_inline void copy_kernel_stack(struct sampler_snapshot *snapshot,
                                              struct task_struct *task)
{
    struct task_struct *self = current_task();
    for (int i = 0; i < KERNEL_STACK_TRIES; i++) {
        __u64 switches = count_switches(self);
        long bytes =
            bpf_get_task_stack(task, snapshot->kernel_stack, sizeof(snapshot->kernel_stack), 0);
        if (bytes >= 0 && count_switches(self) == switches) {
            snapshot->kernel_depth = (__u64)bytes / 8;
            return;
        }
    }
    snapshot->kernel_stack[0] = 0;
    snapshot->kernel_depth = 1;
}

/* Returns 0, or 1 if the task ran meanwhile, or a negative number if it must be tried again. */
static __always_inline long send_waiting(struct task_struct *task, struct sample *sample,
                                         __u64 switches)
{
    __u32 zero = 0;
    struct sampler_snapshot *snapshot = bpf_map_lookup_elem(&wall_scratch, &zero);
    if (!snapshot || !mirror_begin_round(sample->header.tid, wall.tick, switches))
        return 1;
    send_waiting_tags(&sample->header, task);
    sample->header.kind = SAMPLER_WALL_WAITING;
    struct stack_extent extent = find_stack(&sample->header.image, OTHER_MEMORY(task));
    if (!send_waiting_pieces(&sample->header, find_rest(&extent, task), (void *)snapshot, task))
        return -1;
    set_extent(snapshot, &extent);
    fill_snapshot(snapshot, sample, extent.flags, OTHER_MEMORY(task));
    snapshot->switches = switches;
    /* The interrupt that took a thread off its CPU in user mode is not the thread's own doing. */
    if (mirror_is_last_round() &&
        (sample->header.flags == SAMPLER_SLEEPING ||
         CPU_SYSCALL_NUMBER(snapshot->registers[CPU_WORD_SYSCALL]) >= 0 || !extent.bytes))
        copy_kernel_stack(snapshot, task);
    if (extent.bytes)
        copy_stack(snapshot, SAMPLER_STACK_BYTES + PAGE_BYTES, OTHER_MEMORY(task));

    __u64 stack_bytes = *(volatile __u32 *)&snapshot->stack_bytes;
    if (is_on_cpu(task) || count_switches(task) != switches ||
        stack_bytes > SAMPLER_STACK_BYTES + PAGE_BYTES)
        return 1;
    if (!mirror_end_round())
        return -1;
    return bpf_ringbuf_output(&ring, snapshot, sizeof(*snapshot) + stack_bytes,
                              wakeup_flag(SAMPLER_OUTLET_MAIN));
}

static __always_inline void send_gone(__u32 pid, __u32 tid)
{
    struct sampler_header header = {.kind = SAMPLER_WALL_GONE, .event = settings.wall_event};
    header.image.pid = pid;
    header.tid = tid;
    header.time_ns = bpf_ktime_get_ns();
    header.tick = wall.tick + 1;
    bpf_map_delete_elem(&wall_threads, &header.tid);
    __sync_fetch_and_add(&wall.roster_serial, 1);
    if (!bpf_ringbuf_output(&ring, &header, sizeof(header), wakeup_flag(SAMPLER_OUTLET_MAIN)))
        return;
    struct sampler_loss_key key = {pid, tid, settings.wall_event | SAMPLER_LOST_GONE};
    struct sampler_loss loss = {.weight = header.tick};
    bpf_map_update_elem(&losses, &key, &loss, BPF_ANY);
    __sync_fetch_and_add(&loss_serial, 1);
}

static __always_inline void forget_wall_thread(struct task_struct *task)
{
    __u32 tid = visible_id(KERNEL_READ(task, thread_pid));
    if (bpf_map_lookup_elem(&wall_threads, &tid))
        send_gone(visible_pid(task), tid);
}

static __always_inline struct sampler_wall_thread *add_wall_thread(const struct sample *sample)
{
    struct sampler_wall_thread blank = {};
    bpf_map_update_elem(&wall_threads, &sample->header.tid, &blank, BPF_NOEXIST);
    struct sampler_wall_thread *thread = bpf_map_lookup_elem(&wall_threads, &sample->header.tid);
    if (!thread)
        count_loss(sample, SAMPLER_OUTLET_MAIN);
    return thread;
}

/* `thread` is NULL if it could not be kept. */
static __always_inline int list_thread(struct task_struct *task, __u32 tid,
                                       const struct sampler_wall_thread *thread)
{
    __u32 index = wall.next_slot++;
    struct wall_slot *slot = bpf_map_lookup_elem(&wall_slots, &index);
    if (slot) {
        slot->sleeping_task = thread && thread->flags == SAMPLER_SLEEPING ? (__u64)task : 0;
        slot->switches = thread ? thread->switches : 0;
        slot->asleep_tick = 0;
        slot->tid = tid;
        slot->wakeup_place = KERNEL_READ(task, pid);
    }
    return ITERATE_NEXT;
}

SEC(OTHER_TASKS_SECTION)
int sample_wall(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct sample sample = {.count = 1,
                            .weight = settings.events[EVENT_INDEX(settings.wall_event)].weight};
    if (!task)
        return ITERATE_NEXT;
    if (wall.busy_cpu)
        return ITERATE_AGAIN_LATER;
    if (!identify_target(task, &sample.header) || (KERNEL_READ(task, flags) & TASK_FLAG_EXITING)) {
        if (settings.scope == SAMPLER_SCOPE_CGROUP || sample.header.tid)
            forget_wall_thread(task);
        return ITERATE_NEXT;
    }
    if (sample.header.image.pid == collector_pid)
        return ITERATE_NEXT;

    __u64 switches = count_switches(task);
    __u32 state = task_state(task)            ? SAMPLER_SLEEPING
                  : was_displaced_by_us(task) ? 0
                                              : SAMPLER_RUNNABLE;
    bool on_cpu = is_on_cpu(task);
    struct sampler_wall_thread *thread = bpf_map_lookup_elem(&wall_threads, &sample.header.tid);
    if (thread && !on_cpu && state && thread->switches == switches && thread->flags == state)
        return list_thread(task, sample.header.tid, thread);
    /* A first pass over thousands of threads must leave room for the other events. */
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes[SAMPLER_OUTLET_MAIN] / 2)
        return ITERATE_AGAIN_LATER;

    sample.header.event = settings.wall_event;
    sample.header.tick = wall.tick;
    sample.header.flags = state;
    if (!thread)
        thread = add_wall_thread(&sample);
    if (!thread)
        return list_thread(task, sample.header.tid, NULL);
    long result = on_cpu ? 1 : send_waiting(task, &sample, switches);
    if (result > 0) {
        sample.header.kind = SAMPLER_WALL_RUNNING;
        sample.header.flags = 0;
        result = bpf_ringbuf_output(&ring, &sample.header, sizeof(sample.header),
                                    wakeup_flag(SAMPLER_OUTLET_MAIN));
        thread->stack_wanted = 1;
        if (!result)
            wall.busy_cpu = 1 + cpu_of(task);
    }
    if (result < 0)
        return ITERATE_AGAIN_LATER;
    thread->switches = switches;
    thread->flags = sample.header.flags;
    /* Its exit may have overtaken this record. */
    if (*(volatile unsigned int *)&task->flags & TASK_FLAG_EXITING) {
        send_gone(sample.header.image.pid, sample.header.tid);
        return ITERATE_NEXT;
    }
    return list_thread(task, sample.header.tid, thread);
}

static __always_inline bool has_slept_on(const struct wall_slot *slot)
{
    struct task_struct *task = (struct task_struct *)slot->sleeping_task;
    /* A task that is woken leaves its state, and cannot sleep again without a switch. */
    return task && BPF_CORE_READ(task, __state) &&
           BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) == slot->switches;
}

/* A task that is preempted on its way to sleep has the state of a sleeper, yet stays on its CPU's
 * queue and goes on without a wake-up. */
static __always_inline bool needs_wakeup(const struct wall_slot *slot)
{
    struct task_struct *task = (struct task_struct *)slot->sleeping_task;
    /* The field's size varies between kernels, but its first byte tells. */
    __u8 on_queue = 1;
    return !bpf_core_read(&on_queue, sizeof(on_queue), &task->on_rq) && !on_queue;
}

static __always_inline bool is_undisturbed(struct wall_slot *slot)
{
    if (wakeup_ticks[slot->wakeup_place % WAKEUP_PLACES] < slot->asleep_tick &&
        wall.tick < slot->asleep_tick + LONGEST_TRUST_TICKS)
        return true;
    bool will_be_heard = wall.hears_wakeups && needs_wakeup(slot);
    bool is_asleep = has_slept_on(slot);
    slot->asleep_tick = will_be_heard && is_asleep ? wall.tick : 0;
    return is_asleep;
}

static long scan_slot(__u32 index, void *unused)
{
    __u32 key = index;
    struct wall_slot *slot = bpf_map_lookup_elem(&wall_slots, &key);
    if (slot && is_undisturbed(slot))
        return 0;
    __u64 count = wall.stirred_count;
    barrier_var(count);
    if (!slot || count >= SAMPLER_MOST_STIRRED) {
        wall.stirred_count = SAMPLER_MOST_STIRRED + 1;
        return 1;
    }
    wall.stirred[count].slot = index;
    wall.stirred[count].tid = slot->tid;
    wall.stirred_count++;
    return 0;
}

/* Leaves a `stirred_count` beyond the array if it cannot name them all. */
SEC("syscall")
int scan_wall(void *context)
{
    wall.stirred_count = 0;
    bpf_loop(wall.slot_count, scan_slot, NULL, 0);
    return 0;
}

/* It does not ask whose thread that is, which would cost more than the mark. A mark is written once
 * a tick at most, so that the CPUs seldom take the table's cache lines from each other. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(note_wall_wakeup, struct task_struct *task)
{
    __u64 *woken_tick = &wakeup_ticks[(__u32)task->pid % WAKEUP_PLACES], tick = wall.tick;
    if (*woken_tick < tick)
        *woken_tick = tick;
    return 0;
}

/* Runs after note_new_task. */
SEC("tp_btf/task_newtask")
int BPF_PROG(begin_wall_thread, struct task_struct *task)
{
    if (is_in_scope(task, visible_pid(task)))
        __sync_fetch_and_add(&wall.roster_serial, 1);
    return 0;
}

SEC("tp_btf/cgroup_attach_task")
int move_wall_thread(void *context)
{
    __sync_fetch_and_add(&wall.roster_serial, 1);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(end_wall_thread, struct task_struct *task)
{
    forget_wall_thread(task);
    return 0;
}

/* Whether the wall clock is waiting for this thread's next stack from a CPU. */
static __always_inline bool take_wall_request(__u32 tid)
{
    struct sampler_wall_thread *thread = bpf_map_lookup_elem(&wall_threads, &tid);
    if (!thread || !thread->stack_wanted)
        return false;
    thread->stack_wanted = 0;
    return true;
}

/* Run by the collector in an interrupt of the CPU on which it has just found a target. The clock's
 * next hit would come milliseconds later, and so favour the end of a burst of work over its start.
 */
SEC("raw_tp")
int sample_running(void *context)
{
    struct sample sample = {.header.event = settings.wall_event,
                            .header.flags = SAMPLER_IN_INTERRUPT,
                            .with_kernel_stack = true};
    if (identify_target(current_task(), &sample.header) && take_wall_request(sample.header.tid))
        send_snapshot_by_calls(context, &sample);
    return 0;
}
