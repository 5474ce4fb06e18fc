/* Makes the jmethodIDs that AsyncGetCallTrace needs, and keeps each one's class, so that a method
 * can be published after the stack that mentioned it is gone.
 *
 * All of these run on the agent's own thread. */
#pragma once

#include <jni.h>
#include <stdbool.h>

/* Follows new classes. */
bool classes_start(void);
/* Goes through those that were there before. */
void classes_list(JNIEnv *jni);
void classes_stop(JNIEnv *jni);

/* Publishes the methods that the signal handler has asked for. */
void classes_publish_wanted(JNIEnv *jni);
/* The JVM never frees a method id, so one that keeps loading and unloading classes would grow for
 * as long as it is recorded. Beyond a limit, this turns off the events of new classes and code. */
void classes_limit_stranded_ids(JNIEnv *jni);
