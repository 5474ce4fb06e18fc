/* Publishes each method's names and lines when a record first mentions it, and again after its
 * class was redefined. Both functions that take a method return it as records have it.
 *
 * Looking up a jmethodID whose class is being unloaded can crash the JVM, so a look-up happens only
 * while something holds the class: a frame, a compiled method or a reference. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

bool methods_start(void);

/* For a method whose class cannot be unloaded during the call. */
uint64_t methods_publish(JNIEnv *jni, jmethodID method);
/* For any value, in a signal handler. If the method is yet to be published, this notes it as wanted
 * and sets `*has_work`. */
uint64_t methods_want(jmethodID method, bool *has_work);
/* These are for the agent's own thread. The first gives NULL when none is left. */
jmethodID methods_take_wanted(void);
void methods_forget_if_many(void);
