#include "jvmagent/threads.h"

#include "jvmagent/ring.h"
#include "jvmagent/session.h"

enum {
    LEAST_PERIOD_NS = 1000000000,
    /* With very many threads, the period grows to this many times a round's duration. */
    PERIOD_PER_COST = 200,
};

/* Thread.eetop holds the address of HotSpot's JavaThread, by which stacks name their thread. */
static jfieldID address_field;
static uint64_t next_round_ns;

char *threads_name(JNIEnv *jni, jthread thread)
{
    jvmtiThreadInfo info;
    if ((*jvmti)->GetThreadInfo(jvmti, thread, &info))
        return NULL;
    (*jni)->DeleteLocalRef(jni, info.thread_group);
    (*jni)->DeleteLocalRef(jni, info.context_class_loader);
    return info.name;
}

static void publish(JNIEnv *jni, jthread thread, uint32_t tid)
{
    struct agent_thread_record record = {(uint64_t)(*jni)->GetLongField(jni, thread, address_field),
                                         tid};
    char *name = threads_name(jni, thread);
    if (name && record.thread_address)
        RING_WRITE(AGENT_RECORD_THREAD, {&record, sizeof(record)}, ring_text(name));
    session_release(name);
}

static void JNICALL on_thread_start(jvmtiEnv *env, JNIEnv *jni, jthread thread)
{
    (void)env;
    if (!session_enter())
        return;
    publish(jni, thread, session_current_tid());
    session_leave();
}

void threads_start(JNIEnv *jni)
{
    jclass class = (*jni)->FindClass(jni, "java/lang/Thread");
    address_field = class ? (*jni)->GetFieldID(jni, class, "eetop", "J") : NULL;
    (*jni)->ExceptionClear(jni);
    next_round_ns = 0;
    if (address_field)
        session_listen(JVMTI_EVENT_THREAD_START, on_thread_start);
    threads_work(jni);
}

void threads_work(JNIEnv *jni)
{
    uint64_t start_ns = session_time_ns();
    if (!address_field || start_ns < next_round_ns)
        return;
    if ((*jni)->PushLocalFrame(jni, 1) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return;
    }
    jthread *threads;
    jint count;
    if (!(*jvmti)->GetAllThreads(jvmti, &count, &threads)) {
        session_expect_references(jni, count);
        for (jint i = 0; i < count; i++)
            publish(jni, threads[i], 0);
        session_release(threads);
    }
    (*jni)->PopLocalFrame(jni, NULL);
    uint64_t period_ns = (session_time_ns() - start_ns) * PERIOD_PER_COST;
    next_round_ns = start_ns + (period_ns > LEAST_PERIOD_NS ? period_ns : LEAST_PERIOD_NS);
}
