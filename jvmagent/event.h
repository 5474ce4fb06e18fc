/* An allocation or a wait of the current thread, with its class and stack. */
#pragma once

#include "jvmagent/protocol.h"

#include <jvmti.h>
#include <stdbool.h>

/* False if the settings leave the current thread out. */
bool event_is_wanted(JNIEnv *jni, jthread thread);
/* Adds the time, thread and stack to `record`, and writes it to the ring or counts its loss. */
void event_publish(JNIEnv *jni, enum agent_loss kind, jthread thread, jclass class,
                   struct agent_event_record record);
bool event_thread_is_virtual(JNIEnv *jni, jthread thread);
