#include "jvmagent/monitors.h"

#include "jvmagent/event.h"
#include "jvmagent/session.h"

enum {
    /* A sample is taken while the thread holds the monitor, and so holds up all the others. */
    MOST_SAMPLES_PER_SECOND = 500,
    WINDOW_NS = 100000000,
};

static _Atomic uint64_t current_interval_ns;
static atomic_uint sample_count;
static struct {
    uint64_t start_ns;
    uint64_t waited_ns;
} window;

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
    uint64_t interval_ns = current_interval_ns ?: 1;
    uint64_t before_ns = atomic_fetch_add(&waited_ns, wait_ns);
    return (before_ns % interval_ns + wait_ns) / interval_ns * interval_ns;
}

static void sample(JNIEnv *jni, jthread thread, jobject monitor, uint64_t wait_ns)
{
    uint64_t weight = weigh(wait_ns);
    if (!weight || !event_is_wanted(jni, thread))
        return;
    sample_count++;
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

void monitors_work(void)
{
    uint64_t now_ns = session_time_ns();
    uint64_t elapsed_ns = now_ns - window.start_ns;
    /* An interval of 0 asks for every wait, whatever it costs. */
    if (!session_settings.monitor_interval_ns || elapsed_ns < WINDOW_NS)
        return;
    uint64_t total_ns = waited_ns;
    uint64_t allowed = elapsed_ns * MOST_SAMPLES_PER_SECOND / 1000000000;
    uint64_t count = atomic_exchange(&sample_count, 0);
    if (count > allowed)
        current_interval_ns = (total_ns - window.waited_ns) / allowed;
    else if (count < allowed / 4)
        current_interval_ns = current_interval_ns / 4;
    if (current_interval_ns < session_settings.monitor_interval_ns)
        current_interval_ns = session_settings.monitor_interval_ns;
    window = (typeof(window)){now_ns, total_ns};
}

/* On JDK 8, GetThreadState reads freed memory if that thread exits meanwhile, and can crash the
 * JVM. There the Thread has the same bits in a field. */
static jint thread_state(JNIEnv *jni, jthread thread)
{
    jint state = 0;
    if (jdk_version >= 11) {
        (*jvmti)->GetThreadState(jvmti, thread, &state);
        return state;
    }
    jclass class = (*jni)->FindClass(jni, "java/lang/Thread");
    jfieldID status = class ? (*jni)->GetFieldID(jni, class, "threadStatus", "I") : NULL;
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, class);
    return status ? (*jni)->GetIntField(jni, thread, status) : 0;
}

uint32_t monitors_count_open_waits(JNIEnv *jni)
{
    jthread *threads;
    jint count;
    if (!(session_settings.features & AGENT_MONITORS) ||
        (*jvmti)->GetAllThreads(jvmti, &count, &threads))
        return 0;
    session_expect_references(jni, count);
    uint32_t total = 0;
    for (jint i = 0; i < count; i++) {
        total += !!(thread_state(jni, threads[i]) & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER);
        (*jni)->DeleteLocalRef(jni, threads[i]);
    }
    session_release(threads);
    return total;
}

void monitors_start(void)
{
    const jvmtiCapabilities wanted = {.can_generate_monitor_events = 1};
    start_ns = session_time_ns();
    current_interval_ns = session_settings.monitor_interval_ns;
    waited_ns = session_settings.monitor_interval_ns / 2;
    window = (typeof(window)){start_ns, waited_ns};
    if ((*jvmti)->AddCapabilities(jvmti, &wanted) ||
        !session_listen(JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, on_entered) ||
        !session_listen(JVMTI_EVENT_MONITOR_CONTENDED_ENTER, on_contended))
        session_report(AGENT_PROBLEM_NO_MONITORS);
}
