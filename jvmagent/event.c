#include "jvmagent/event.h"

#include "jvmagent/methods.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"
#include "jvmagent/threads.h"

#include <fnmatch.h>
#include <stdlib.h>

_Static_assert(sizeof(jvmtiFrameInfo) == sizeof(struct agent_frame) &&
                   offsetof(jvmtiFrameInfo, location) ==
                       offsetof(struct agent_frame, bytecode_index),
               "JVMTI's frames are published as they are");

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
    char *name = session_settings.thread_patterns[0] ? threads_name(jni, thread) : NULL;
    bool wanted = !name || is_wanted_name(name);
    session_release(name);
    return wanted;
}

static struct event *join(const struct ring_part *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    struct event *event = malloc(sizeof(*event) + size);
    if (!event)
        return NULL;
    event->size = sizeof(event->record) + size;
    char *out = event->rest;
    for (size_t i = 0; i < count; i++)
        out = mempcpy(out, parts[i].bytes, parts[i].size);
    return event;
}

static struct event *describe(JNIEnv *jni, jthread thread, jclass class, jvmtiFrameInfo *frames,
                              jint depth)
{
    jint count = 0;
    /* A thread that is exiting may still wait for a monitor, with no frames left. */
    jvmtiError error = (*jvmti)->GetStackTrace(jvmti, NULL, 0, depth, frames, &count);
    if (error && error != JVMTI_ERROR_THREAD_NOT_ALIVE)
        return NULL;
    for (jint i = 0; i < count; i++)
        methods_publish(jni, frames[i].method);
    char *signature = NULL;
    (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
    char *thread_name = threads_name(jni, thread);
    const struct ring_part parts[] = {
        ring_text(signature), ring_text(thread_name), {frames, count * sizeof(*frames)}};
    struct event *event = join(parts, sizeof(parts) / sizeof(parts[0]));
    session_release(signature);
    session_release(thread_name);
    return event;
}

struct event *event_capture(JNIEnv *jni, enum agent_loss kind, jthread thread, jclass class,
                            uint64_t observed, uint64_t weight)
{
    struct agent_event_record record = {session_time_ns(), observed, weight, session_current_tid()};
    jint depth = (jint)session_settings.max_depth + 1;
    jvmtiFrameInfo *frames = malloc(depth * sizeof(*frames));
    struct event *event = frames ? describe(jni, thread, class, frames, depth) : NULL;
    free(frames);
    if (event)
        event->record = record;
    else
        ring_count_loss(kind, weight);
    return event;
}

void event_publish(enum agent_loss kind, const struct event *event)
{
    if (!RING_WRITE(kind == AGENT_LOSS_MONITOR ? AGENT_RECORD_MONITOR : AGENT_RECORD_ALLOCATION,
                    {&event->record, event->size}))
        ring_count_loss(kind, event->record.weight);
}
