/* Publishes the names of Java threads. */
#pragma once

#include <jvmti.h>

void threads_start(JNIEnv *jni);
/* Publishes all names again when that is due, since JVMTI tells of no renaming. */
void threads_work(JNIEnv *jni);

/* The name, for `session_release`, or NULL. */
char *threads_name(JNIEnv *jni, jthread thread);
