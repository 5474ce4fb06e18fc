/* Publishes each method's names and lines when a record first mentions it.
 *
 * Looking up a jmethodID whose class is being unloaded can crash the JVM, so a look-up happens only
 * while something holds the class: a frame, a compiled method or a reference. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

bool methods_start(void);
void methods_stop(void);

/* For a method whose class cannot be unloaded during the call. */
void methods_publish(JNIEnv *jni, jmethodID method);

/* Async-signal-safe. Leaves the method to the agent's thread; true if that needs waking. */
bool methods_want(jmethodID method);
void methods_publish_wanted(JNIEnv *jni);
/* On the same thread: that many methods are gone, whether or not they were published. */
void methods_note_unloaded(size_t count);

/* Spreads jmethodIDs, which are addresses or counters, over `bits` bits. */
static inline uint32_t methods_hash(jmethodID method, unsigned bits)
{
    return (uint32_t)((uintptr_t)method * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}
