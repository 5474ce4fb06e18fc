/* The threads of one process, as the wall clock finds them without BPF. */
#pragma once

#include "collector/kernel/polled_thread.h"
#include "collector/procfs/proc_files.h"
#include "symbolizer/base/hash_map.h"

struct polled_process {
    pid_t pid;
    /* From a tid to its `struct polled_thread`. */
    struct hash_map threads;
    /* For the owner's use. */
    uint64_t listed_tick;

    /* Private. */
    struct polled_memory memory;
    uint64_t program;
    uint64_t code_bytes;
    uint64_t remapped_ns;
};

struct process_poll {
    struct poll_round *round;
    /* Empty for every thread. */
    const id_ranges *thread_ids;
    /* If not NULL, it gets the children of the threads that have run. */
    pid_list *children;
    /* Called after each thread. False ends the look. */
    bool (*pause)(void *context);
    void *context;
};

struct polled_process *polled_process_new(pid_t pid);
/* Its threads count no longer from this tick on. */
void polled_process_free(struct polled_process *process, struct poll_round *round);

/* Observes each thread at this tick. Without perf events, it also tells of execs and new code.
 * Returns false once the process is gone. */
bool polled_process_look(struct polled_process *process, const struct process_poll *poll);
