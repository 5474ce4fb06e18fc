/* One thread, as the wall clock sees it without BPF: at each tick /proc tells whether it has run
 * and where it rests. If it does not rest, a perf shot gives its stack. The observations are those
 * that BPF would send. */
#pragma once

#include "collector/kernel/perf_shot.h"
#include "collector/procfs/thread_peek.h"

/* What the threads of all processes share. Times are the kernel's, as in an observation. */
struct poll_round {
    uint32_t event;
    int64_t clock_offset_ns;
    bool has_perf_events;
    bool sees_kernel;
    uint64_t tick;
    /* Of the last pass that has ended. */
    uint64_t ended_tick;
    uint64_t ended_ns;

    observation_list observations;
    size_t shot_count;
    /* The last process that could not be traced, and the last errno of a shot; or 0. */
    pid_t untraceable_pid;
    int shot_failure;
};

uint64_t poll_round_now_ns(const struct poll_round *round);

/* What the threads of one process share. All zeros at first. */
struct polled_memory {
    bool is_untraceable;
    /* Without their paths. */
    file_mappings mappings;
    /* The tick at which they were listed, plus 1. */
    uint64_t listed_tick;
};

struct polled_thread {
    struct thread_peek peek;
    /* It is only watched for its end: the user has left it out, or it is a zombie. */
    bool is_ignored;
    /* The part of its JavaThread that is copied with the stack; no bytes if none is known. */
    uint64_t java_address;
    size_t java_bytes;
    /* The last observation holds for as long as the thread does not run. */
    bool is_settled;

    /* Private. */
    bool is_announced;
    enum thread_state state;
    struct thread_turns turns;
    /* Where it was last seen. */
    struct registers registers;
    struct stack_mapping stack;
    uint64_t observed_ns;
    struct perf_shot *shot;
    uint64_t shot_tick;
    bool was_on_cpu;
};

/* Observes the thread at this tick. Returns false if it is gone: then end it. */
bool polled_thread_look(struct polled_thread *thread, struct polled_memory *memory,
                        struct poll_round *round);
/* Between ticks: takes the stack of a running thread, if it has come. */
void polled_thread_collect(struct polled_thread *thread, struct poll_round *round);
/* Accounts for its last ticks on a CPU, with a stack or without. */
void polled_thread_settle(struct polled_thread *thread, struct poll_round *round);
/* It counts no longer from this tick on. Releases all that it holds. */
void polled_thread_end(struct polled_thread *thread, struct poll_round *round);
