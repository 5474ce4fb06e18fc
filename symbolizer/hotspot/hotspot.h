/* A HotSpot JVM seen from outside, through the structure tables that it exports.
 *
 * It only reads the JVM's memory, trusts none of it, and caches what it reads. One thread at a time
 * may use a `struct hotspot`. */
#pragma once

#include "symbolizer/arch/snapshot.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/base/error.h"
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
/* Between batches: empties the cache, unless the JVM has exited and nothing can be read again. */
void hotspot_evict(struct hotspot *hotspot);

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
    /* The position comes from an anchor, not from a callee's frame. */
    bool is_at_anchor;
};

/* Whether `pc` is in the code cache. */
bool hotspot_owns(const struct hotspot *hotspot, uint64_t pc);
/* Appends frames for as long as the position is in the code cache, and stops soon after
 * `max_depth`. True if native frames follow; else the stack is whole, or says why not. */
bool hotspot_walk(struct hotspot *hotspot, struct hotspot_walk *walk, size_t max_depth);
/* Moves the position past native frames that cannot be walked. False if no Java frame is known to
 * lie beyond them. */
bool hotspot_skip_to_java(struct hotspot *hotspot, struct hotspot_walk *walk);

/* Without DebugNonSafepoints, a walk gives compiled code the inlined methods of its next safepoint,
 * as AsyncGetCallTrace does. This puts a better estimate in their place, and sets `is_approximate`
 * and the suspects, which hold until the next call. It does the same for a call of a stub or of the
 * JVM that the debug points misplace even with that flag. */
void hotspot_place(struct hotspot *hotspot, struct walked_stack *stack, uint64_t time_ns);

/* What a sampler should copy into `snapshot.java_thread`: the JavaThread's address is the word at
 * `slot_offset` from the thread pointer, and `size` bytes at `offset` in it are wanted. */
struct hotspot_thread_capture {
    int32_t slot_offset;
    uint32_t offset;
    /* At most 2048. */
    uint32_t size;
    /* Of the last Java frame's stack pointer, for `snapshot.java_stack`. */
    uint32_t anchor_sp_offset;
};
/* False while that is not known yet. */
bool hotspot_thread_capture(struct hotspot *hotspot, struct hotspot_thread_capture *capture);

/* Where a sampler finds `snapshot.jvm_counts.values[index]`, or 0 if this JVM lacks it. */
uint64_t hotspot_count_address(const struct hotspot *hotspot, size_t index);

struct hotspot_thread {
    /* The whole name, in UTF-8: as the snapshot has it, or else as it is now. It holds until the
     * next call. */
    const char *name;
    uint64_t java_id;
    /* Of its JavaThread; 0 if that is not known. */
    uint64_t address;
};
/* The java.lang.Thread that ran in `snapshot` (a virtual thread's carrier); false for other
 * threads. `inner_tid` is the thread's id in the JVM's own PID namespace, or 0 if unknown. */
bool hotspot_find_thread(struct hotspot *hotspot, const struct snapshot *snapshot,
                         uint32_t inner_tid, struct hotspot_thread *thread);
/* The same without a snapshot. It needs `inner_tid`. A thread that has not been met before takes a
 * search of all, and is found only if `may_search`. */
bool hotspot_find_thread_by_id(struct hotspot *hotspot, uint32_t tid, uint32_t inner_tid,
                               bool may_search, struct hotspot_thread *thread);

/* A thread that is blocked on a monitor, or parked on some object. */
struct hotspot_wait {
    /* The JavaThread, and the stack pointer of its last Java frame. */
    uint64_t thread;
    uint64_t java_sp;
    /* The ObjectMonitor, or 0 for a park. */
    uint64_t monitor;
    /* Of the object that it waits for, as hotspot_class_name takes them. */
    uint64_t class_bits;
    uint32_t inner_tid;
};
typedef VECTOR(struct hotspot_wait) hotspot_waits;
/* Replaces the list with the waits of this moment. False if the JVM has exited. */
bool hotspot_list_waits(struct hotspot *hotspot, hotspot_waits *waits);
/* Makes a snapshot of the thread's Java frames, which points into `bytes` and has no time, tid or
 * pc. A walk must begin with hotspot_skip_to_java. False if the wait has ended. */
bool hotspot_copy_waiter(struct hotspot *hotspot, const struct hotspot_wait *wait,
                         struct buffer *bytes, struct snapshot *snapshot);

/* The buffer from which a thread allocates. */
struct hotspot_tlab {
    uint32_t inner_tid;
    /* Some address in the thread's stack. */
    uint64_t stack_address;
    /* The thread has left this TLAB, or is sampled in it by now. */
    bool is_over;

    /* Private. */
    uint64_t thread, start, top, end, allocated_bytes;
};
typedef VECTOR(struct hotspot_tlab) hotspot_tlabs;
/* While JVMTI's heap sampling is on: adds the TLABs from before, in which it takes no samples. */
void hotspot_list_unsampled_tlabs(struct hotspot *hotspot, hotspot_tlabs *tlabs);
/* The bytes that have gone into it since the last look. If a collection has ended it meanwhile,
 * they can include what the thread has allocated since. */
uint64_t hotspot_follow_tlab(struct hotspot *hotspot, struct hotspot_tlab *tlab);

/* Such as `17.0.15+6`. */
const char *hotspot_version(const struct hotspot *hotspot);
/* 8, 11, 17… */
unsigned hotspot_feature_version(const struct hotspot *hotspot);
/* The main class or jar and its arguments, as `sun.java.command` has them, or NULL. */
const char *hotspot_java_command(struct hotspot *hotspot);
/* The current value of a boolean -XX flag, however it was given. False if there is no such flag. */
bool hotspot_flag(struct hotspot *hotspot, const char *name, bool *value);
/* The value of a flag of type intx, uintx or size_t, or of another integer type, as some flags
 * change theirs between versions. False if there is no such flag. */
bool hotspot_flag_number(struct hotspot *hotspot, const char *name, uint64_t *value);
/* The address of any -XX flag's value in the JVM, or 0 if there is no such flag. `*is_default` is
 * false if the user, or the JVM's ergonomics, set it. */
uint64_t hotspot_flag_address(struct hotspot *hotspot, const char *name, bool *is_default);

struct hotspot_heap {
    uint64_t max_bytes;
    /* A lower bound of what can be allocated now, without a collection having to free anything. */
    uint64_t free_bytes;
};
/* False if this collector's state cannot be read. */
bool hotspot_heap(struct hotspot *hotspot, struct hotspot_heap *heap);
/* What Metaspace has committed, which is what -XX:MaxMetaspaceSize limits. False if libjvm is
 * stripped. */
bool hotspot_metaspace(struct hotspot *hotspot, uint64_t *committed_bytes);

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
    /* ZGC: a reference with one of the bits of the word at this address may be outdated. */
    uint64_t stale_mask_address;
    /* Shenandoah: a reference may lead to an old copy, whose first word points to the new one. */
    bool leaves_old_copies;
    /* Where a JavaThread has its java.lang.Thread, or a pointer to a full reference to it. */
    uint32_t thread_object_offset;
    bool thread_object_is_handle;
    /* Of Thread.parkBlocker, Thread.name and String.value. */
    uint32_t park_blocker_offset;
    uint32_t thread_name_offset;
    uint32_t string_value_offset;
    /* For `snapshot.frozen`, and all 0 in a JVM without virtual threads: of Thread.cont and
     * Continuation.tail; and in a StackChunk, of three fields and of its words. */
    uint32_t continuation_offset, tail_offset;
    uint32_t chunk_parent_offset, chunk_sp_offset, chunk_bottom_offset, chunk_words_offset;
};
/* False while that is not known yet. */
bool hotspot_object_layout(struct hotspot *hotspot, struct hotspot_object_layout *layout);
/* As the JVM spells it: `java/lang/String`, `[B`. NULL if it is no class. It holds until the next
 * call. */
const char *hotspot_class_name(struct hotspot *hotspot, uint64_t class_bits);
