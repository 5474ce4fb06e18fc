/* What HotSpot exports beyond JNI and JVMTI. */
#pragma once

#include "jvmagent/protocol.h"

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Finds the library that `vm` comes from. */
void vm_open(JavaVM *vm);
/* Its symbol, or NULL. */
void *vm_find_symbol(const char *name);

/* The little that the agent must know. It reads that from the JVM's structure tables by itself, so
 * that it also works where the collector cannot read the JVM. */
extern struct vm_layout {
    /* False if the JVM is not a HotSpot that has all this. Only the last four may be 0. */
    bool is_known;
    /* The pthread key under which HotSpot keeps the current Thread. */
    unsigned thread_key;
    /* Tells a JavaThread from other Threads, compilers among them. */
    uintptr_t java_thread_vtable;
    uintptr_t code_cache_start;
    uintptr_t code_cache_end;
    /* These are offsets in a JavaThread. */
    struct agent_thread_layout thread;
    uintptr_t jni_offset;
    uintptr_t allocated_bytes_offset;
    uintptr_t tlab_start_offset;
    uintptr_t tlab_top_offset;
    uintptr_t tlab_end_offset;
} vm_layout;
/* Fills it in. Here and below, `jni` is the calling thread's. */
void vm_read_layout(JNIEnv *jni);

/* Whether `address` is in the stack of HotSpot's `thread`, with that many bytes left below it.
 * Async-signal-safe. */
bool vm_stack_has_room(uintptr_t thread, uintptr_t address, uintptr_t room_bytes);
/* What the calling thread has allocated in its life, or 0 if that is unknown. */
uint64_t vm_allocated_bytes(JNIEnv *jni);
/* For HotSpot 11 to 24, which sets the point of a thread's next heap sample only when that takes a
 * new TLAB, up to a fiftieth of the young generation later. Sets it now, for the calling thread. */
void vm_set_sample_point(JNIEnv *jni);
