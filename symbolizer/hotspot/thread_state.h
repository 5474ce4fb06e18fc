/* What a JVM's threads are doing at this moment, the virtual ones included. This is part of
 * hotspot.h, and its calls too belong in a batch. An object is an address, which a garbage
 * collection can outdate at any time; a call then fails. */
#pragma once

#include "symbolizer/hotspot/hotspot.h"

enum { HOTSPOT_LOCK_STACK_LIMIT = 8 };

/* As in java.lang.Thread.State. */
enum java_state { JAVA_RUNNABLE, JAVA_BLOCKED, JAVA_WAITING, JAVA_TIMED_WAITING };

enum java_wait { WAITS_FOR_NOTHING, WAITS_FOR_MONITOR, WAITS_FOR_NOTIFY, WAITS_FOR_UNPARK };

struct hotspot_thread_state {
    /* The java.lang.Thread. */
    uint64_t object;
    uint64_t java_id;
    bool is_daemon;
    enum java_state state;
    /* Of a carrier: the virtual thread that is mounted on it, which the wait is about; or 0. */
    uint64_t mounted;
    uint64_t mounted_id;

    enum java_wait wait;
    /* The object that it waits for, its class as hotspot_class_name takes it, and its
     * ObjectMonitor. Each may be 0. */
    uint64_t lock;
    uint64_t class_bits;
    uint64_t monitor;

    /* Of an unmounted virtual thread: objects that it has locked, whose monitors do not say so. */
    uint64_t held[HOTSPOT_LOCK_STACK_LIMIT];
    size_t held_count;
};

/* Appends the name of a java.lang.Thread. */
bool hotspot_thread_name(struct hotspot *hotspot, uint64_t object, struct buffer *name);
/* The id of the thread that holds the lock, or 0 if there is none or it cannot be told. */
uint64_t hotspot_lock_owner_id(struct hotspot *hotspot, const struct hotspot_thread_state *waiter);

struct hotspot_platform_thread {
    /* The JavaThread. */
    uint64_t thread;
    uint32_t inner_tid;
};
typedef VECTOR(struct hotspot_platform_thread) hotspot_platform_threads;

void hotspot_list_platform_threads(struct hotspot *hotspot, hotspot_platform_threads *threads);
/* False if the JavaThread has no java.lang.Thread, as before its start and after its end. */
bool hotspot_read_platform_thread(struct hotspot *hotspot, uint64_t thread,
                                  struct hotspot_thread_state *state);
/* Completes a snapshot that has its registers and stack, with copies that point into `bytes`. */
void hotspot_copy_platform_thread(struct hotspot *hotspot, uint64_t thread, struct buffer *bytes,
                                  struct snapshot *snapshot);

struct hotspot_virtual_thread {
    /* 0 if a collection came in between. */
    uint64_t object;
    /* How many threads it stands for. */
    double weight;
};

struct hotspot_virtual_threads {
    VECTOR(struct hotspot_virtual_thread) list;
    /* Those that the JVM only counts, under -Djdk.trackAllThreads=false. */
    uint64_t untracked_count;
    /* Some of the JDK's sets could not be read, as in the middle of a collection. */
    bool is_partial;
    /* The caller sets this, for the choice. */
    unsigned short random[3];
};

/* Whether the JVM has made a virtual thread, as far as it has shown. */
bool hotspot_has_virtual_threads(struct hotspot *hotspot);
/* Replaces the list with all virtual threads, or with a fair choice of about `most_count`. */
void hotspot_list_virtual_threads(struct hotspot *hotspot, size_t most_count,
                                  struct hotspot_virtual_threads *threads);

enum virtual_place { VIRTUAL_UNMOUNTED, VIRTUAL_MOUNTED_OR_ENDED, VIRTUAL_UNREADABLE };

/* Gives the state of an unmounted thread. If `stack` is not NULL, it gets that state's frames. */
enum virtual_place hotspot_read_virtual_thread(struct hotspot *hotspot, uint64_t object,
                                               struct hotspot_thread_state *state, size_t max_depth,
                                               struct walked_stack *stack);

/* Where a sampler can see that threads are held up. What the JVM lacks is 0. */
struct hotspot_stall_places {
    /* Of 64-bit counters: safepoints begun, the time of those that have ended, the time to reach
     * them, and when each garbage collector last began. */
    uint64_t pause_count, pause_ns, sync_ns, collection_starts[3];
    /* `pause_ns` leaves out `sync_ns`. */
    bool counts_sync_apart;
    /* Offsets: in a JavaThread, of the monitor that it waits to enter, and of two fields of that.
     */
    uint32_t pending_monitor, monitor_object, monitor_owner;
    /* The field points to a reference to the object. */
    bool monitor_has_handle;
};
void hotspot_find_stall_places(struct hotspot *hotspot, struct hotspot_stall_places *places);

/* Why the JVM's objects cannot be read, or NULL. There are then no names and states of threads, no
 * classes and owners of locks, no tags and no frozen frames. */
const char *hotspot_object_fault(struct hotspot *hotspot);
