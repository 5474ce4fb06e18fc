/* Samples allocations through JVMTI's heap sampling: all of them, or those that stay alive. */
#pragma once

#include <jni.h>

void allocations_start(JNIEnv *jni);
void allocations_stop(JNIEnv *jni);
