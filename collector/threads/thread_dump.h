/* What every thread of one JVM was doing, as `asprof-sys threads` found it. */
#pragma once

#include "symbolizer/base/string_table.h"
#include "symbolizer/hotspot/thread_state.h"
#include "symbolizer/profile/profile.h"

#include <sys/types.h>

/* Texts are ids in the dump's `strings`. */
struct dumped_thread {
    /* All zeros for a thread that is no Java thread. */
    struct hotspot_thread_state java;
    /* The JavaThread, or 0. */
    uint64_t platform_thread;
    /* 0 for a virtual thread without a carrier. */
    uint32_t tid;
    uint32_t name;
    uint32_t mounted_name;
    uint32_t lock_class;
    /* Not for work or a signal, as on a queue or a condition. */
    bool waits_for_lock;
    /* Of the lock's holder; 0 if there is none, or it is unknown. */
    uint64_t owner_id;
    /* In the dump's `stacks`. */
    uint32_t stack;
    /* Since when each look has found the same virtual thread on it. */
    uint64_t mounted_ns;
    /* Of a running carrier: the virtual thread that it had before and after that stack, or 0. */
    uint64_t sampled_id;
    /* No better stack is to be had. */
    bool is_final;
    /* It was on a CPU, or waiting for one. */
    bool is_running;
    /* In an entry of the dump: how many threads it stands for. */
    size_t count;
};
typedef VECTOR(struct dumped_thread) dumped_threads;

/* A lock that threads wait for. */
struct contended_lock {
    /* Indexes in the dump's `threads`. */
    size_t first_waiter;
    size_t waiter_count;
};

/* Each waits for a lock of the next, and the last for one of the first. */
typedef VECTOR(size_t) deadlock;

struct thread_dump {
    pid_t pid;
    uint64_t unix_ns;
    struct string_table *strings;
    uint32_t name;
    uint32_t version;
    bool is_stopped;

    /* Has the frames of `stacks`, which is a tree as in a profile. */
    const struct profile *frames;
    VECTOR(struct profile_stack) stacks;
    /* Java's platform threads, then the other threads of the process, then the virtual ones. */
    dumped_threads threads;
    /* From the id of a Java thread, or of the virtual one that it carries, to its index. */
    struct hash_map by_id;
    /* Virtual threads that the JVM keeps no list of, and those that kept moving in the heap. */
    uint64_t untracked_count;
    uint64_t unreadable_count;
    /* Whole lists of them kept moving, so any number may be missing. */
    bool is_partial;

    /* The one with the most waiters first. */
    VECTOR(struct contended_lock) locks;
    VECTOR(deadlock) deadlocks;
};

void thread_dump_init(struct thread_dump *dump, pid_t pid);
void thread_dump_free(struct thread_dump *dump);

const char *thread_dump_text(const struct thread_dump *dump, uint32_t id);
/* NULL if there is none with that id. */
const struct dumped_thread *thread_dump_find(const struct thread_dump *dump, uint64_t java_id);
/* A carrier that waits with a virtual thread on it, and so can run no other. */
bool thread_dump_is_pinned(const struct dumped_thread *thread);
/* As in java.lang.Thread.State. */
const char *thread_dump_state_name(enum java_state state);

/* The threads as they are shown: virtual ones that differ in no more than their lock's identity are
 * one entry, and the largest of those comes first. */
void thread_dump_list_entries(const struct thread_dump *dump, dumped_threads *entries);
