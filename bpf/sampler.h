/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The contract between the BPF sampler and the collector.
 *
 * Process and thread ids are those of the collector's PID namespace. Times are the kernel's
 * monotonic clock, outside any time namespace. */
#pragma once

#include "symbolizer/arch/cpu.h"

#include <linux/types.h>

enum {
    SAMPLER_MAX_EVENTS = 16,
    SAMPLER_MAX_THREAD_RANGES = 32,
    SAMPLER_KERNEL_FRAMES = 127,
    SAMPLER_JAVA_THREAD_BYTES = 2048,
    SAMPLER_STACK_BYTES = 256 * 1024,
    /* Up to this size, the rest of a larger stack follows in pieces. */
    SAMPLER_WHOLE_STACK_BYTES = 2048 * 1024,
    SAMPLER_PIECE_BYTES = 32 * 1024,
    SAMPLER_MOST_PIECES = SAMPLER_WHOLE_STACK_BYTES / SAMPLER_PIECE_BYTES,
    /* A piece is a `struct sampler_chunk`, whose `index` counts from here. */
    SAMPLER_FIRST_PIECE = 1024,
    /* Copied when the top of the stack is unknown: goroutines, fibers, alternate stacks. */
    SAMPLER_WINDOW_BYTES = 32 * 1024,
    SAMPLER_NAME_BYTES = 16,
    SAMPLER_MOST_THREADS = 65536,
    SAMPLER_MOST_STIRRED = 1024,
    SAMPLER_NAME_STRING_BYTES = 32,
    SAMPLER_NAME_ARRAY_BYTES = 224,
    SAMPLER_JVM_COUNTS = 6,
    SAMPLER_MOST_CHUNKS = 8,
    SAMPLER_CHUNK_BYTES = 128 * 1024,
    SAMPLER_COLLECTORS = 3,
};

/* The name of the thread that runs HotSpot's pauses. */
#define SAMPLER_VM_THREAD "VM Thread"

enum sampler_scope { SAMPLER_SCOPE_ALL, SAMPLER_SCOPE_PIDS, SAMPLER_SCOPE_CGROUP };

enum sampler_event_role {
    /* Thinned when it floods. */
    SAMPLER_ROLE_COUNTED,
    /* Never thinned, and signals the agent. */
    SAMPLER_ROLE_CPU,
    /* Gives a stack to a thread that the wall clock found on a CPU. */
    SAMPLER_ROLE_WALL,
    /* Counted, and the probed function's second argument is a JNI handle whose class is wanted. */
    SAMPLER_ROLE_EXCEPTION,
};

/* Where a program sends its records: a ring and a map of losses, each with its locks.
 *
 * An NMI can strike while its own CPU holds a lock, and so can a tracepoint in the lock's own code.
 * A program that then waits for that lock stalls the CPU, for 250 ms on some kernels. So hardware
 * counters and tracepoints have an outlet to themselves. They cannot interrupt each other: the
 * kernel runs one of them at a time on a CPU (bpf_prog_active). The tracepoints of system calls are
 * outside that rule and never in an NMI, so they use the main outlet. */
enum sampler_outlet { SAMPLER_OUTLET_MAIN, SAMPLER_OUTLET_NMI, SAMPLER_OUTLET_COUNT };

/* Numbers of helpers that no kernel has. Before loading, the collector turns each call of one into
 * a call of bpf_preempt_disable() or bpf_preempt_enable(), or into nothing if the kernel lacks
 * them. Weak externs would do the same, but Linux 5.15 refuses a program with one that is
 * unresolved. */
enum sampler_placeholder { SAMPLER_DISABLE_PREEMPTION = 0x7fff0000, SAMPLER_ENABLE_PREEMPTION };

/* Fixed before loading. An attachment's cookie is its index in `events`, in the lowest bits. */
struct sampler_settings {
    __u64 cgroup_id;
    /* For a cgroup of version 1: the kernel's number of one of its controllers, plus one. */
    __u32 cgroup_controller;
    __u32 scope;
    __u32 follow_children;
    __u32 thread_range_count;
    struct {
        __u32 first, last;
    } thread_ranges[SAMPLER_MAX_THREAD_RANGES];
    __u32 has_thread_names;
    __u32 tells_news;
    __u32 wall_event, park_event, stall_event, native_memory_event, native_lock_event;
    __u32 ring_bytes[SAMPLER_OUTLET_COUNT];
    struct {
        __u32 role;
        /* One sample per this many hits. */
        __u32 stride;
        /* What one sample weighs; for parks, the waiting per sample, or 0 for every wait; for
         * stalls, the shortest. */
        __u64 weight;
    } events[SAMPLER_MAX_EVENTS];
};

/* What wakes the collector, besides a ring that is filling up. Each bit is a kind of record. */
enum sampler_alarm {
    SAMPLER_ALARM_OFF = 0,
    /* See news.bpf.h. */
    SAMPLER_ALARM_ON_NEWS = 1,
    SAMPLER_ALARM_ON_ROUTINE = 2,
    SAMPLER_ALARM_ON_ANY = SAMPLER_ALARM_ON_NEWS | SAMPLER_ALARM_ON_ROUTINE,
};

struct sampler_bell {
    /* Set by the collector before it sleeps, and cleared by whoever wakes it. */
    __u32 alarm;
    /* SAMPLER_ALARM_ON_NEWS if there has been any, until the collector clears it. */
    __u32 news;
};

/* The CPU clock, set by the collector: see collector/kernel/clock_rounds.h. */
struct sampler_clock {
    /* A time, shifted left by one. From then on the timer in the lowest bit counts, and until then
     * the other. */
    __u64 handover;
    /* Below the interval. */
    __s64 threshold_ns;
    struct sampler_timer {
        __u64 period_ns;
        /* Until that time, a hit earns this much more than the period. */
        __s64 bonus_ns;
        __u64 bonus_until_ns;
    } timers[2];
    /* Hits of targets since the collector cleared it, roughly, and up to a limit. */
    __u64 hit_count;
};

/* Once it is there, the CPUs no longer take the count's cache line from each other. */
enum { SAMPLER_MOST_COUNTED_HITS = 256 };

static inline void sampler_clock_count_hit(struct sampler_clock *clock)
{
    if (clock->hit_count < SAMPLER_MOST_COUNTED_HITS)
        clock->hit_count++;
}

/* In the cookie of a clock's timer 1. */
enum { SAMPLER_SECOND_TIMER = SAMPLER_MAX_EVENTS };

/* Adds a hit to a CPU's credit, and says whether it is a sample. */
static inline int sampler_clock_take_hit(struct sampler_clock *clock, int is_second_timer,
                                         __s64 *credit_ns, __u64 now_ns, __u64 interval_ns)
{
    __u64 handover = *(const volatile __u64 *)&clock->handover;
    if ((now_ns >= handover >> 1) != ((int)(handover & 1) == is_second_timer))
        return 0;
    sampler_clock_count_hit(clock);
    const struct sampler_timer *timer = is_second_timer ? &clock->timers[1] : &clock->timers[0];
    *credit_ns += (__s64)timer->period_ns + (now_ns < timer->bonus_until_ns ? timer->bonus_ns : 0);
    if (*credit_ns <= clock->threshold_ns)
        return 0;
    *credit_ns -= (__s64)interval_ns;
    return 1;
}

/* One program image. An exec or a reused pid gives another key, so what the collector says of a JVM
 * can never apply to the process that follows it. */
struct sampler_image {
    __u64 start_ns;
    __u32 pid;
    __u32 exec_id;
};

enum sampler_reference_form {
    SAMPLER_REFERENCE_PLAIN,
    SAMPLER_REFERENCE_COMPRESSED,
    SAMPLER_REFERENCE_COLORED,
};

/* The agent's signal, which may follow a CPU sample in user mode. */
struct sampler_signal {
    /* The agent's. The application may take the signal for itself at any moment. */
    __u64 handler;
    /* 0 for none. */
    __u32 number;
    /* HotSpot's Thread is at `thread_slot` from the thread pointer, and has these fields. */
    __s32 thread_slot;
    __u32 state_offset, stack_base_offset, stack_size_offset;
    /* How much of its own stack a thread must have left. */
    __u32 stack_reserve_bytes;
};

/* As `struct hotspot_stall_places`. */
struct sampler_stall_places {
    __u64 pause_count, pause_ns, sync_ns, collection_starts[SAMPLER_COLLECTORS];
    __u32 pending_monitor, monitor_object, monitor_owner;
    __u16 counts_sync_apart, monitor_has_handle;
};

/* What the collector knows of a JVM; a value of the `jvms` map. */
struct sampler_jvm {
    struct sampler_signal signal;
    /* The JavaThread's address is at this distance from the thread pointer. */
    __s32 thread_slot;
    __u32 thread_copy_offset;
    /* 0 while the slot is unknown. */
    __u32 thread_copy_bytes;
    /* An object's class bits are (word at class_offset >> class_shift) & class_mask. */
    __u32 class_offset;
    __u64 class_mask;
    __u32 class_shift;
    __u32 reference_form;
    __u64 heap_base;
    __u32 reference_shift;
    __u32 thread_object_offset, thread_object_is_handle;
    /* Of Thread.parkBlocker, Thread.name and String.value; 0 while unknown. */
    __u32 park_blocker_offset, thread_name_offset, string_value_offset;
    /* As in `struct hotspot_object_layout`. */
    __u32 continuation_offset, tail_offset;
    __u32 chunk_parent_offset, chunk_sp_offset, chunk_bottom_offset, chunk_words_offset;
    __u64 stale_mask_address, leaves_old_copies;
    /* Where a JavaThread in native code has the stack pointer of its last Java frame. */
    __u64 anchor_sp_offset;
    /* Of the 32-bit counts that show whether code or methods were replaced; 0 for none. */
    __u64 count_addresses[SAMPLER_JVM_COUNTS];
    struct sampler_stall_places stalls;
};

/* A value of `muted_threads`: no samples until that time, or until the thread's name changes. */
struct sampler_mute {
    __u64 until_ns;
    __u64 name[SAMPLER_NAME_BYTES / 8];
};

/* A key of `idle_blockers`: parks on objects of this class are no lock waits. */
struct sampler_blocker {
    struct sampler_image image;
    __u64 class_bits;
};

/* A key and a value of `losses`: samples that found no room in the ring. With this bit in `event`,
 * it was a SAMPLER_WALL_GONE: `weight` is its tick, and `count` is 0. */
enum { SAMPLER_LOST_GONE = 0x100 };
struct sampler_loss_key {
    __u32 pid, tid, event;
};
struct sampler_loss {
    __u64 count, weight;
    char name[SAMPLER_NAME_BYTES];
};

struct sampler_wall_thread {
    /* Both as in its last record; `flags` is 0 if it was running. */
    __u64 switches;
    __u32 flags;
    /* It owes a stack from a CPU. */
    __u32 stack_wanted;
};

/* What the wall clock's programs and the thread that runs them tell each other. */
struct sampler_wall {
    /* Set by the collector before each tick. */
    __u64 tick;
    /* Grows when a thread joins or leaves the targets: then only a pass over all will do. */
    __u64 roster_serial;
    /* The iterator lists each target thread in this slot, and moves it on. */
    __u32 next_slot;
    /* One more than the CPU on which the iterator has just found a target, or 0. The iterator
     * pauses until the collector has run `sample_running` there and cleared this. */
    __u32 busy_cpu;
    /* `scan_wall` looks at this many slots, and names the threads that have not slept on. */
    __u32 slot_count;
    /* Set by the collector once it has attached `note_wall_wakeup`. */
    __u32 hears_wakeups;
    __u32 stirred_count;
    struct {
        __u32 slot, tid;
    } stirred[SAMPLER_MOST_STIRRED];
};

/* Why a thread slept, or why `stalls` has sent a sample. */
enum sampler_stall_reason {
    SAMPLER_STALL_NONE,
    /* A futex call of which the JVM has not been asked, and a park on something that is no lock. */
    SAMPLER_STALL_UNREAD,
    SAMPLER_STALL_IDLE,

    /* Waits for a lock. They have `waker_tid`, `lock_id` and the lock's `object_header`. */
    SAMPLER_FIRST_STALL,
    SAMPLER_STALL_PARK = SAMPLER_FIRST_STALL,
    SAMPLER_STALL_MONITOR,
    /* Another thread has the monitor, so the wait may go on. */
    SAMPLER_STALL_UNWON_MONITOR,
    SAMPLER_STALL_IO,
    SAMPLER_STALL_FAULT,
    SAMPLER_STALL_KERNEL,
    /* It has `rival_pid`, and the name of that process's thread in `object_header`. */
    SAMPLER_STALL_CPU,
    SAMPLER_STALL_THROTTLED,
    /* Pauses. `waker_tid` asked for it, and `object_header[0]` is the time to stop all threads. */
    SAMPLER_STALL_COLLECTION,
    SAMPLER_STALL_SAFEPOINT,

    /* What a thread does, or has done for `observed`, while another waits for a lock. */
    SAMPLER_FIRST_EVIDENCE,
    SAMPLER_EVIDENCE_ACTIVITY = SAMPLER_FIRST_EVIDENCE,
    /* It wakes such a waiter, or the VM thread. */
    SAMPLER_EVIDENCE_RELEASE,
    SAMPLER_EVIDENCE_REQUEST,
    /* It runs while the VM thread waits for all to stop. */
    SAMPLER_EVIDENCE_LATE,
    /* The VM thread, in a pause. */
    SAMPLER_EVIDENCE_OPERATION,
};

/* A `rival_pid` from outside the collector's PID namespace. */
enum { SAMPLER_UNSEEN_RIVAL = 0x7fffffff };

/* A value of `stall_threads`: a thread's last time off its CPU. */
struct sampler_stall_thread {
    __u64 since_ns;
    /* 0 while it sleeps. */
    __u64 woken_ns;
    /* The last wake-up that came before it had left its CPU. */
    __u64 woken_early_ns;
    __u64 resumed_ns, switches, throttled_ns;
    /* A wait for a monitor in which it was woken in vain. */
    struct sampler_unwon {
        __u64 monitor, since_ns;
        /* On a CPU since then. */
        __u64 ran_ns;
        /* What thinning gave for it, plus 1; or 0. */
        __u64 choice;
    } unwon;
    /* Its stack pointer in the last futex call that turned out to be no wait for a lock. */
    __u64 idle_sp;
    /* The monitor or the blocker. */
    __u64 lock;
    /* Of the JVM's pause that was under way, or 0. */
    __u64 pause_number;
    __u64 object_header[2];
    __u32 waker_tid;
    /* One more than the CPU whose queue it went to, or 0 if that is not known. */
    __u16 queue;
    __u16 reason;
};

enum sampler_record_kind {
    /* These two are a whole `struct sampler_snapshot`. */
    SAMPLER_SAMPLE,
    /* From `tick` on, the thread is off its CPU with this stack. */
    SAMPLER_WALL_WAITING,
    /* The others are a `struct sampler_header` alone. */
    /* At `tick` the thread was on a CPU; its next sample of the wall event gives the stack. */
    SAMPLER_WALL_RUNNING,
    /* The thread has exited or left the targets. */
    SAMPLER_WALL_GONE,
    /* Tells the collector an image's key, which it needs to describe a JVM whose parks are wanted.
     */
    SAMPLER_GREETING,
    /* A `struct sampler_chunk`. */
    SAMPLER_CHUNK,
    /* A header alone, which only its event understands. It arrives as a sample with no count. */
    SAMPLER_REMARK,
    /* An empty header, which only wakes the collector. */
    SAMPLER_KNOCK,
};

enum sampler_flag {
    /* Without it the thread has no user stack: a kernel thread, or one in exec or exit. */
    SAMPLER_HAS_USER = 1,
    SAMPLER_STACK_CUT = 2,
    SAMPLER_SIGNALLED = 4,
    SAMPLER_RUNNABLE = 8,
    SAMPLER_SLEEPING = 16,
    SAMPLER_KERNEL_THREAD = 32,
    /* The kernel stack begins with the interrupt that took it. */
    SAMPLER_IN_INTERRUPT = 64,
    /* All frames that its virtual thread has in the heap have been sent. */
    SAMPLER_HAS_CHUNKS = 128,
    /* It is about other threads, so the user's choice of threads does not apply. */
    SAMPLER_ANY_THREAD = 256,
};

struct sampler_header {
    __u64 time_ns;
    struct sampler_image image;
    __u32 tid;
    /* In the thread's own PID namespace. */
    __u32 inner_tid;
    __u16 kind, event, flags;
    /* An `enum sampler_stall_reason`. */
    __u16 reason;
    union {
        __u64 tick;
        struct {
            __u32 waker_tid, lock_id;
        };
        __u32 rival_pid;
    };
    /* What it tells of ended so long before `time_ns`. */
    __u64 lag_us;
    char name[SAMPLER_NAME_BYTES];
};

/* Frames that a mounted virtual thread has in the heap. These records come before the snapshot with
 * the same thread and time, the newest frames first. */
struct sampler_chunk {
    struct sampler_header header;
    /* How many of its snapshot's chunks came before it. */
    __u64 index;
    __u64 address, size;
    __u8 bytes[];
};

struct sampler_snapshot {
    struct sampler_header header;
    /* How many samples this one stands for, and their weight. */
    __u64 count, weight;
    union {
        /* A park's duration. */
        __u64 observed;
        /* Of a waiting thread: it has not run between two copies with the same count. */
        __u64 switches;
    };
    /* The first words of an exception or of a park's blocker, which tell its class. */
    __u64 object_header[2];
    /* The kernel's struct pt_regs. */
    __u64 registers[CPU_WORD_COUNT];
    __u64 thread_pointer;
    __u64 stack_address;
    /* If not 0, `stack` has two parts: SAMPLER_WINDOW_BYTES of the stack that native code runs on,
     * then the thread's Java frames, which lay this much further away than they do in `stack`. */
    __u64 stack_gap;
    __u64 java_thread_address;
    /* Thread.name, which may be another a moment later. Both are 0 unless both were copied. */
    __u64 name_string_address, name_array_address;
    __u8 name_string[SAMPLER_NAME_STRING_BYTES];
    __u8 name_array[SAMPLER_NAME_ARRAY_BYTES];
    struct {
        __u32 value, is_copied;
    } jvm_counts[SAMPLER_JVM_COUNTS];
    __u32 stack_bytes;
    __u16 java_thread_bytes;
    __u16 kernel_depth;
    __u64 kernel_stack[SAMPLER_KERNEL_FRAMES];
    __u8 java_thread[SAMPLER_JAVA_THREAD_BYTES];
    /* Pages that were not in memory are zeros. */
    __u8 stack[];
};
