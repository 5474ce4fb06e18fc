/* One collector's use of the agent, from its connection to its hang-up.
 *
 * The agent's own thread starts and stops everything. Other threads, in callbacks and in the signal
 * handler, touch the session's memory only between `session_enter` and `session_leave`. */
#pragma once

#include "jvmagent/protocol.h"

#include <jvmti.h>
#include <stdbool.h>

/* Both are constant while the session can be entered. */
extern jvmtiEnv *jvmti;
extern struct agent_settings session_settings;

/* Serves `connection` until it closes. Meanwhile it turns away whoever calls on `listener`. */
void session_serve(JavaVM *vm, int connection, int listener);
/* Whether the caller is the agent's own thread, which may wait for the collector. */
bool session_is_own_thread(void);
/* For the child of a fork, which does not inherit the shared memory. */
void session_abandon(void);

/* These are async-signal-safe. */
bool session_enter(void);
void session_leave(void);
void session_wake(void);
void session_report(enum agent_problem problem);
/* The collector's CLOCK_MONOTONIC. */
uint64_t session_time_ns(void);
uint32_t session_current_tid(void);

/* 8, 11, 17… */
int session_feature_version(void);
/* Turns on an event until the session ends. */
bool session_listen(jvmtiEvent event, void *callback);
/* Turns it off sooner. */
void session_ignore(jvmtiEvent event);
/* Releases what JVMTI allocated, or NULL. */
void session_release(void *memory);
/* Keeps -Xcheck:jni from warning of the local references that JVMTI has just handed out. */
void session_expect_references(JNIEnv *jni, jint count);
