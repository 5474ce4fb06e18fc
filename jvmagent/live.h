/* Watches sampled objects, and publishes which of them survive garbage collections and which die.
 * The collector thus knows the live ones even if the JVM is killed. */
#pragma once

#include "jvmagent/event.h"

void live_start(void);
void live_stop(JNIEnv *jni);

/* Takes `event` over. */
void live_watch(JNIEnv *jni, jobject object, struct event *event);
/* Takes a census if one is due. */
void live_work(JNIEnv *jni);
/* Takes the last one. */
void live_finish(JNIEnv *jni);
