/* What all parts of the agent share while it serves one collector.
 *
 * The agent's own thread opens and closes the session. Other threads, in callbacks and in the
 * signal handler, touch its memory only between `session_enter` and `session_leave`. */
#pragma once

#include "jvmagent/protocol.h"

#include <jvmti.h>
#include <stdbool.h>
#include <stddef.h>

/* These are constant while the session can be entered. The version is 8, 11, 17… */
extern jvmtiEnv *jvmti;
extern int jdk_version;
extern struct agent_settings session_settings;

void session_open(void);
/* Turns all events off, and waits until every thread has left. */
void session_close(void);
/* Then gives up the JVMTI capabilities, and the memory of `session_map`. */
void session_free(void);
/* For the child of a fork, which does not inherit the shared memory. */
void session_abandon(void);

/* These are async-signal-safe. */
bool session_enter(void);
void session_leave(void);
void session_report(enum agent_problem problem);
/* The collector's CLOCK_MONOTONIC. */
uint64_t session_time_ns(void);
uint32_t session_current_tid(void);
/* Whether something with this chance, from 0 to 1, happens. */
bool session_happens(double chance);

/* Zeroed memory that costs only the pages that are touched; or NULL, with the problem reported. */
void *session_map(size_t bytes);
/* Turns on an event until the session ends. */
bool session_listen(jvmtiEvent event, void *callback);
/* Turns it off sooner. */
void session_ignore(jvmtiEvent event);
/* Releases what JVMTI allocated, or NULL. */
void session_release(void *memory);
/* Keeps -Xcheck:jni from warning of the local references that JVMTI has just handed out. */
void session_expect_references(JNIEnv *jni, jint count);
