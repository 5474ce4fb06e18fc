#include "jvmagent/event.h"

#include "jvmagent/methods.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"

#include <fnmatch.h>
#include <stdlib.h>

union event_frame {
    jvmtiFrameInfo walked;
    struct agent_frame published;
};
_Static_assert(sizeof(union event_frame) == sizeof(jvmtiFrameInfo), "converted in place");

bool event_thread_is_virtual(JNIEnv *jni, jthread thread)
{
    /* Its place among JNI's functions, which the headers of older JDKs lack. */
    enum { IS_VIRTUAL_THREAD = 234 };
    typedef jboolean JNICALL object_test(JNIEnv *, jobject);
    return jdk_version >= 21 && ((object_test *const *)*jni)[IS_VIRTUAL_THREAD](jni, thread);
}

static char *own_name(JNIEnv *jni, jthread thread)
{
    jvmtiThreadInfo info;
    if ((*jvmti)->GetThreadInfo(jvmti, thread, &info))
        return NULL;
    (*jni)->DeleteLocalRef(jni, info.thread_group);
    (*jni)->DeleteLocalRef(jni, info.context_class_loader);
    return info.name;
}

/* For `session_release`, or NULL. A virtual thread without a name goes by its carrier's. */
static char *thread_name(JNIEnv *jni, jthread thread)
{
    char *name = own_name(jni, thread);
    if ((name && *name) || !event_thread_is_virtual(jni, thread))
        return name;
    session_release(name);
    jclass class = (*jni)->GetObjectClass(jni, thread);
    jfieldID field = (*jni)->GetFieldID(jni, class, "carrierThread", "Ljava/lang/Thread;");
    if (!field)
        (*jni)->ExceptionClear(jni);
    jthread carrier = field ? (*jni)->GetObjectField(jni, thread, field) : NULL;
    return carrier ? own_name(jni, carrier) : NULL;
}

static bool has_wanted_tid(void)
{
    uint32_t tid = session_settings.tids[0].last ? session_current_tid() : 0;
    for (int i = 0; i < AGENT_TID_RANGE_LIMIT && session_settings.tids[i].last; i++) {
        if (tid >= session_settings.tids[i].first && tid <= session_settings.tids[i].last)
            return true;
    }
    return !tid;
}

/* The collector decides about a thread without a name, or with one that it spells differently. */
static bool is_wanted_name(const char *name)
{
    for (const char *next = name; *next; next++) {
        if (*next & 0x80)
            return true;
    }
    for (const char *pattern = session_settings.thread_patterns; *pattern;
         pattern += strlen(pattern) + 1) {
        if (fnmatch(pattern, name, 0) != FNM_NOMATCH)
            return true;
    }
    return !*name;
}

bool event_is_wanted(JNIEnv *jni, jthread thread)
{
    if (!has_wanted_tid())
        return false;
    char *name = session_settings.thread_patterns[0] ? thread_name(jni, thread) : NULL;
    bool wanted = !name || is_wanted_name(name);
    session_release(name);
    return wanted;
}

static bool write_event(JNIEnv *jni, enum agent_record_kind kind, jthread thread, jclass class,
                        const struct agent_event_record *record, union event_frame *frames)
{
    jint count = 0;
    jvmtiError error = (*jvmti)->GetStackTrace(jvmti, NULL, 0, (jint)session_settings.max_depth + 1,
                                               &frames->walked, &count);
    /* A thread that is exiting may still wait for a monitor, with no frames left. */
    if (error && error != JVMTI_ERROR_THREAD_NOT_ALIVE)
        return false;
    for (jint i = 0; i < count; i++) {
        jvmtiFrameInfo frame = frames[i].walked;
        frames[i].published =
            (struct agent_frame){methods_publish(jni, frame.method), frame.location};
    }
    char *signature = NULL;
    (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
    char *name = thread_name(jni, thread);
    bool written = RING_WRITE(kind, {record, sizeof(*record)}, ring_text(signature),
                              ring_text(name), {frames, count * sizeof(*frames)});
    session_release(signature);
    session_release(name);
    return written;
}

void event_publish(JNIEnv *jni, enum agent_loss kind, jthread thread, jclass class,
                   struct agent_event_record record)
{
    record.time_ns = session_time_ns();
    record.tid = session_current_tid();
    enum agent_record_kind record_kind =
        kind == AGENT_LOSS_MONITOR ? AGENT_RECORD_MONITOR : AGENT_RECORD_ALLOCATION;
    union event_frame *frames = malloc((session_settings.max_depth + 1) * sizeof(*frames));
    if (!frames || !write_event(jni, record_kind, thread, class, &record, frames))
        ring_count_loss(kind, record.weight);
    free(frames);
}
