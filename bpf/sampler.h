/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The contract between the BPF sampler and the collector.
 *
 * Process and thread ids are those of the collector's PID namespace. Times are the kernel's
 * monotonic clock, outside any time namespace. */
#pragma once

#include <linux/types.h>

enum {
    SAMPLER_MAX_EVENTS = 16,
    SAMPLER_MAX_THREAD_RANGES = 32,
    SAMPLER_KERNEL_FRAMES = 127,
    SAMPLER_JAVA_THREAD_BYTES = 2048,
    SAMPLER_STACK_BYTES = 256 * 1024,
    SAMPLER_NAME_BYTES = 16,
    SAMPLER_MOST_THREADS = 65536,
    SAMPLER_MOST_STIRRED = 1024,
    SAMPLER_NAME_STRING_BYTES = 32,
    SAMPLER_NAME_ARRAY_BYTES = 224,
    /* The words of the kernel's struct pt_regs. */
    SAMPLER_REGISTER_WORDS = 21,
    /* A clock with a round period would meet periodic work, the scheduler's too, always at the same
     * points. So the CPU clock's period is shorter than the interval by this share, and the same
     * share of its hits is passed over at random. That makes 101.618 hits in 100 intervals: the
     * golden ratio, which no small fraction comes close to. */
    SAMPLER_CPU_SPARE_SHARE = 15923,
    SAMPLER_WHOLE_SHARE = 1000000,
};

enum sampler_scope { SAMPLER_SCOPE_ALL, SAMPLER_SCOPE_PIDS, SAMPLER_SCOPE_CGROUP };

enum sampler_event_role {
    /* Never thinned, and signals the agent. */
    SAMPLER_ROLE_CPU,
    /* Gives a stack to a thread that the wall clock found on a CPU. */
    SAMPLER_ROLE_WALL,
    /* Thinned when it floods. */
    SAMPLER_ROLE_COUNTED,
    /* The same, and the probed function's second argument is a JNI handle whose class is wanted. */
    SAMPLER_ROLE_EXCEPTION,
};

/* Fixed before loading. An attachment's cookie is its index in `events`. */
struct sampler_settings {
    __u64 cgroup_id;
    __u32 scope;
    __u32 follow_children;
    __u32 thread_range_count;
    struct {
        __u32 first, last;
    } thread_ranges[SAMPLER_MAX_THREAD_RANGES];
    __u32 has_thread_names;
    __u32 wall_event, park_event;
    __u32 ring_bytes;
    struct {
        __u32 role;
        /* One sample per this many hits. */
        __u32 stride;
        /* What one sample weighs; for parks, the waiting per sample, or 0 for every wait. */
        __u64 weight;
    } events[SAMPLER_MAX_EVENTS];
};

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

/* What the collector knows of a JVM; a value of the `jvms` map. */
struct sampler_jvm {
    /* Sent to a thread after a CPU sample in user mode, unless 0. */
    __u32 signal;
    /* The JavaThread's address is at this distance from the thread pointer. */
    __s32 thread_slot;
    __u32 thread_copy_offset;
    /* 0 while the slot is unknown. */
    __u32 thread_copy_bytes;
    /* An object's class bits are (word at class_offset >> class_shift) & class_mask. */
    __u64 class_mask;
    __u32 class_offset, class_shift;
    __u64 heap_base;
    __u32 reference_form, reference_shift;
    __u32 thread_object_offset, thread_object_is_handle;
    /* Of Thread.parkBlocker, Thread.name and String.value; 0 while unknown. */
    __u32 park_blocker_offset, thread_name_offset, string_value_offset;
    __u32 unused;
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
    /* `scan_wall` looks at this many slots, and names the threads that have not slept on. */
    __u32 slot_count;
    __u32 stirred_count;
    struct {
        __u32 slot, tid;
    } stirred[SAMPLER_MOST_STIRRED];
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
};

enum sampler_flag {
    /* Without it the thread has no user stack: a kernel thread, or one in exec or exit. */
    SAMPLER_HAS_USER = 1,
    SAMPLER_STACK_CUT = 2,
    SAMPLER_SIGNALLED = 4,
    SAMPLER_RUNNABLE = 8,
    SAMPLER_SLEEPING = 16,
    SAMPLER_KERNEL_THREAD = 32,
};

struct sampler_header {
    __u64 time_ns;
    struct sampler_image image;
    __u32 tid;
    /* In the thread's own PID namespace. */
    __u32 inner_tid;
    __u16 kind, event, flags, unused;
    __u64 tick;
    char name[SAMPLER_NAME_BYTES];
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
    __u64 registers[SAMPLER_REGISTER_WORDS];
    __u64 thread_pointer;
    __u64 stack_address;
    __u64 java_thread_address;
    /* Thread.name, which may be another a moment later. Both are 0 unless both were copied. */
    __u64 name_string_address, name_array_address;
    __u8 name_string[SAMPLER_NAME_STRING_BYTES];
    __u8 name_array[SAMPLER_NAME_ARRAY_BYTES];
    __u32 stack_bytes;
    __u16 java_thread_bytes;
    __u16 kernel_depth;
    __u64 kernel_stack[SAMPLER_KERNEL_FRAMES];
    __u8 java_thread[SAMPLER_JAVA_THREAD_BYTES];
    /* Pages that were not in memory are zeros. */
    __u8 stack[];
};
