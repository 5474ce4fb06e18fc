/* Makes the jmethodIDs that AsyncGetCallTrace needs, and remembers each one's class.
 *
 * All of these run on the agent's own thread. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Grows as unloaded classes are noticed. The user may reset it. */
extern size_t classes_unloaded_method_count;

bool classes_start(JNIEnv *jni);
void classes_stop(JNIEnv *jni);

/* Goes on with the classes that were loaded before the start, for a few milliseconds. Returns true
 * while some are left. */
bool classes_work(JNIEnv *jni);

/* The JVM never frees a method id, so one that keeps loading and unloading classes would grow for
 * as long as it is recorded. Beyond a limit, this turns off the events of new classes and code. */
void classes_limit_stranded_ids(void);

/* A local reference that keeps the method's class loaded; NULL if it is gone or was never seen. */
jclass classes_hold(JNIEnv *jni, jmethodID method);

/* Spreads addresses, or jmethodIDs that are counters, over `bits` bits. For any thread. */
static inline uint32_t classes_hash(const void *pointer, unsigned bits)
{
    return (uint32_t)((uintptr_t)pointer * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}
