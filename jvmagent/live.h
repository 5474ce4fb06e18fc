/* Watches sampled objects, and keeps the shared memory's table of which are still there. The
 * collector holds their stacks, and so knows the live ones even if the JVM is killed. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

bool live_start(void);
void live_stop(JNIEnv *jni);

/* Returns the object's `live_ticket`, or 0 if it is not to be reported. */
uint32_t live_watch(JNIEnv *jni, jobject object);
/* Updates the table if that is due. */
void live_work(JNIEnv *jni);
/* Updates it for the last time. */
void live_finish(JNIEnv *jni);
