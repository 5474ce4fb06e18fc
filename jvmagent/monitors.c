#include "jvmagent/monitors.h"

#include "jvmagent/event.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"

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
    if (wait_ns >= AGENT_LONG_WAIT_NS && wait_ns >= session_settings.monitor_interval_ns)
        return wait_ns;
    uint64_t raised_ns = __atomic_load_n(&ring_shared->monitor_interval_ns, __ATOMIC_RELAXED);
    /* A collector that is held up raises nothing, but then the ring fills. */
    uint64_t interval_ns =
        (raised_ns ?: session_settings.monitor_interval_ns) * ring_thinning() ?: 1;
    uint64_t before_ns = atomic_fetch_add(&waited_ns, wait_ns);
    return (before_ns % interval_ns + wait_ns) / interval_ns * interval_ns;
}

static void sample(JNIEnv *jni, jthread thread, jobject monitor, uint64_t wait_ns)
{
    uint64_t weight = weigh(wait_ns);
    if (weight && event_is_wanted(jni, thread))
        event_publish(jni, AGENT_LOSS_MONITOR, thread, (*jni)->GetObjectClass(jni, monitor),
                      (struct agent_event_record){.observed = wait_ns, .weight = weight});
}

/* A wait whose start was not seen is older than the session, and counts from the session's start.
 * That holds only for a thread's first wait, and not for a virtual thread, which also comes here at
 * the end of Object.wait. */
static void JNICALL on_entered(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject monitor)
{
    if (!session_enter())
        return;
    uint64_t now_ns = session_time_ns();
    void *const not_waiting = (void *)~start_ns;
    void *stored = not_waiting;
    (*env)->GetThreadLocalStorage(env, NULL, &stored);
    bool can_store = !(*env)->SetThreadLocalStorage(env, NULL, not_waiting);
    uint64_t since_ns = (uintptr_t)stored;
    if (since_ns >= start_ns && since_ns <= now_ns)
        sample(jni, thread, monitor, now_ns - since_ns);
    else if (stored != not_waiting && can_store && !event_thread_is_virtual(jni, thread))
        sample(jni, thread, monitor, now_ns - start_ns);
    session_leave();
}

/* GetThreadState would need no safepoint, but can crash JDK 8 if that thread exits meanwhile. */
uint32_t monitors_count_open_waits(JNIEnv *jni)
{
    jvmtiStackInfo *threads;
    jint count;
    if (~session_settings.features & (AGENT_MONITORS | AGENT_CODE_MAP) ||
        (*jvmti)->GetAllStackTraces(jvmti, 0, &threads, &count))
        return 0;
    session_expect_references(jni, count);
    uint32_t total = 0;
    for (jint i = 0; i < count; i++)
        total += !!(threads[i].state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER);
    session_release(threads);
    return total;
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
