#include "jvmagent/monitors.h"

#include "jvmagent/event.h"
#include "jvmagent/session.h"

#include <stdatomic.h>
#include <stdlib.h>

static uint64_t start_ns;
static _Atomic uint64_t waited_ns;

/* The time goes into JVMTI's storage, which follows a virtual thread to its next carrier. */
static void JNICALL on_contended(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject monitor)
{
    (void)jni, (void)thread, (void)monitor;
    if (!session_enter())
        return;
    (*env)->SetThreadLocalStorage(env, NULL, (void *)session_time_ns());
    session_leave();
}

/* A wait stands for each multiple of the interval that it takes the sum of all waits past. */
static uint64_t weigh(uint64_t wait_ns)
{
    uint64_t interval_ns = session_settings.monitor_interval_ns;
    if (!interval_ns)
        return wait_ns;
    uint64_t before_ns = atomic_fetch_add(&waited_ns, wait_ns);
    return (before_ns % interval_ns + wait_ns) / interval_ns * interval_ns;
}

static void sample(JNIEnv *jni, jthread thread, jobject monitor, uint64_t wait_ns)
{
    uint64_t weight = weigh(wait_ns);
    if (!weight)
        return;
    jclass class = (*jni)->GetObjectClass(jni, monitor);
    struct event *event = event_capture(jni, AGENT_LOSS_MONITOR, thread, class, wait_ns, weight);
    if (event)
        event_publish(AGENT_LOSS_MONITOR, event);
    free(event);
}

static void JNICALL on_entered(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject monitor)
{
    if (!session_enter())
        return;
    uint64_t now_ns = session_time_ns();
    void *stored = NULL;
    (*env)->GetThreadLocalStorage(env, NULL, &stored);
    (*env)->SetThreadLocalStorage(env, NULL, NULL);
    uint64_t since_ns = (uintptr_t)stored;
    if (since_ns >= start_ns && since_ns <= now_ns)
        sample(jni, thread, monitor, now_ns - since_ns);
    session_leave();
}

void monitors_start(void)
{
    const jvmtiCapabilities wanted = {.can_generate_monitor_events = 1};
    start_ns = session_time_ns();
    waited_ns = session_settings.monitor_interval_ns / 2;
    if ((*jvmti)->AddCapabilities(jvmti, &wanted) ||
        !session_listen(JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, on_entered) ||
        !session_listen(JVMTI_EVENT_MONITOR_CONTENDED_ENTER, on_contended))
        session_report(AGENT_PROBLEM_NO_MONITORS);
}
