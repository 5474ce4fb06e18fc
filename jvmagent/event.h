/* An allocation or a wait of the current thread, with its class and stack. */
#pragma once

#include "jvmagent/protocol.h"

#include <jvmti.h>
#include <stdbool.h>
#include <stddef.h>

struct event {
    /* Of `record` and `rest`, which follow each other as in the ring. */
    size_t size;
    struct agent_event_record record;
    char rest[];
};

/* False if the settings leave the current thread out. */
bool event_is_wanted(JNIEnv *jni, jthread thread);
/* For the caller to free. Returns NULL, and counts the loss, if memory is short. */
struct event *event_capture(JNIEnv *jni, enum agent_loss kind, jthread thread, jclass class,
                            uint64_t observed, uint64_t weight);
/* Writes it to the ring, or counts the loss. */
void event_publish(enum agent_loss kind, const struct event *event);
