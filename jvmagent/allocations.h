/* Samples allocations through JVMTI's heap sampling: all of them, or those that stay alive. */
#pragma once

#include <jni.h>

void allocations_start(void);
void allocations_stop(JNIEnv *jni);
/* Has the JVM sample the calling thread from now on, and not just from its next TLAB on. Does
 * nothing outside a session. */
void allocations_include_caller(JavaVM *vm);
