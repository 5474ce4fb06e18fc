/* What HotSpot exports beyond JNI and JVMTI. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Finds the library that `vm` comes from. */
void vm_open(JavaVM *vm);
/* Its symbol, or NULL. */
void *vm_find_symbol(const char *name);

/* The little that the signal handler must know, read from the JVM's own structure tables. */
struct vm_layout {
    /* The pthread key under which HotSpot keeps the current Thread. */
    unsigned thread_key;
    /* Tells a JavaThread from other Threads, compilers among them. */
    uintptr_t java_thread_vtable;
    /* In a JavaThread. */
    uintptr_t jni_offset;
    uintptr_t state_offset;
    uintptr_t stack_base_offset;
    uintptr_t code_cache_start;
    uintptr_t code_cache_end;
};
/* `jni` is the calling thread's. False if the JVM is not a HotSpot that has all this. */
bool vm_read_layout(JNIEnv *jni, struct vm_layout *layout);

/* Where a thread's count of allocated bytes lies, from its JNIEnv. */
struct vm_allocation_counter {
    uintptr_t retired_bytes_offset;
    uintptr_t tlab_start_offset;
    uintptr_t tlab_top_offset;
};
bool vm_find_allocation_counter(JNIEnv *jni, struct vm_allocation_counter *counter);
/* What the calling thread has allocated in its life. */
uint64_t vm_allocated_bytes(JNIEnv *jni, const struct vm_allocation_counter *counter);
