/* A HotSpot JVM seen from outside, through the structure tables that it exports.
 *
 * It only reads the JVM's memory, trusts none of it, and caches what it reads. One thread at a time
 * may use a `struct hotspot`. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/snapshot.h"
#include "symbolizer/profile/walked_stack.h"

struct hotspot;

struct hotspot_target {
    struct memory_reader memory;
    /* The virtual address of a symbol of libjvm, or 0. Gets `memory.context`. */
    uint64_t (*find_symbol)(void *context, const char *name);
};

/* Returns -EAGAIN while the JVM is too young to be read, and -ENOTSUP with a reason if it is not
 * HotSpot or its layout is unknown. `target` is copied. */
int hotspot_open(const struct hotspot_target *target, struct hotspot **out, struct error *error);
void hotspot_free(struct hotspot *hotspot);

/* Starts a batch of walks: every snapshot in it was taken before `now_ns`. What is cached gets
 * checked against the JVM at most once a batch. Returns true if the cache has been emptied, so that
 * no earlier walk's methods will come again. */
bool hotspot_begin_batch(struct hotspot *hotspot, uint64_t now_ns);

/* For a replay: from now on, the times of the batches are the only ones. */
void hotspot_ignore_clock(struct hotspot *hotspot);

/* Where Java frames go on below a run of native frames. All zeros is none. */
struct hotspot_anchor {
    uint64_t sp;
    uint64_t pc;
    uint64_t fp;
};

/* One walk of one snapshot. The unwinder sets the first three, and zeroes the rest. */
struct hotspot_walk {
    const struct snapshot *snapshot;
    struct walked_stack *stack;
    struct walk_position position;
    /* The last entry frame's. */
    struct hotspot_anchor anchor;
    /* The thread's own anchor lies behind. */
    bool passed_thread_anchor;
};

/* Whether `pc` is in the code cache. */
bool hotspot_owns(const struct hotspot *hotspot, uint64_t pc);
/* Appends frames for as long as the position is in the code cache, and stops soon after
 * `max_depth`. True if native frames follow; else the stack is whole, or says why not. */
bool hotspot_walk(struct hotspot *hotspot, struct hotspot_walk *walk, size_t max_depth);
/* Moves the position past native frames that cannot be walked. False if no Java frame is known to
 * lie beyond them. */
bool hotspot_skip_to_java(struct hotspot *hotspot, struct hotspot_walk *walk);

/* What a sampler should copy into `snapshot.java_thread`: the JavaThread's address is the word at
 * `slot_offset` from the thread pointer, and `size` bytes at `offset` in it are wanted. */
struct hotspot_thread_capture {
    int32_t slot_offset;
    uint32_t offset;
    /* At most 2048. */
    uint32_t size;
};
/* False while that is not known yet. */
bool hotspot_thread_capture(struct hotspot *hotspot, struct hotspot_thread_capture *capture);

struct hotspot_thread {
    /* The whole name, in UTF-8: as the snapshot has it, or else as it is now. It holds until the
     * next call. */
    const char *name;
    uint64_t java_id;
};
/* The java.lang.Thread that ran in `snapshot` (a virtual thread's carrier); false for other
 * threads. `inner_tid` is the thread's id in the JVM's own PID namespace, or 0 if unknown. */
bool hotspot_find_thread(struct hotspot *hotspot, const struct snapshot *snapshot,
                         uint32_t inner_tid, struct hotspot_thread *thread);

/* Such as `17.0.15+6`. */
const char *hotspot_version(const struct hotspot *hotspot);
/* 8, 11, 17… */
unsigned hotspot_feature_version(const struct hotspot *hotspot);
/* The main class or jar and its arguments, as `sun.java.command` has them, or NULL. */
const char *hotspot_java_command(struct hotspot *hotspot);
/* The current value of a boolean -XX flag, however it was given. False if there is no such flag. */
bool hotspot_flag(struct hotspot *hotspot, const char *name, bool *value);

/* What a sampler needs to read an object's class at the instant of an event. */
struct hotspot_object_layout {
    /* The class bits of the object at A are
     * `(*(uint64_t *)(A + class_offset) >> class_shift) & class_mask`. */
    uint32_t class_offset;
    uint32_t class_shift;
    uint64_t class_mask;
    /* A reference in an object has 32 bits, and means `heap_base + (it << reference_shift)`. */
    bool compressed;
    uint64_t heap_base;
    uint32_t reference_shift;
    /* Generational ZGC: one of bits 12 to 15 of a reference is set, in handles too, and the address
     * is all that lies above that bit. */
    bool colored;
    /* Where a JavaThread has its java.lang.Thread, or a pointer to a full reference to it. */
    uint32_t thread_object_offset;
    bool thread_object_is_handle;
    /* Of Thread.parkBlocker, Thread.name and String.value. */
    uint32_t park_blocker_offset;
    uint32_t thread_name_offset;
    uint32_t string_value_offset;
};
/* False while that is not known yet. */
bool hotspot_object_layout(struct hotspot *hotspot, struct hotspot_object_layout *layout);
/* As the JVM spells it: `java/lang/String`, `[B`. NULL if it is no class. It holds until the next
 * call. */
const char *hotspot_class_name(struct hotspot *hotspot, uint64_t class_bits);
