#include "jvmagent/live.h"

#include "jvmagent/chance.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    LIMIT_BYTES = 16 << 20,
    FIRST_SWEEP_BYTES = 1 << 20,
    LEAST_PERIOD_NS = 200000000,
    /* A concurrent collection clears references long after it began. */
    LONGEST_PERIOD_NS = 2000000000,
};

struct watched {
    struct watched *next;
    /* NULL once it is dead or thinned out, until the collector has been told. */
    jweak reference;
    /* NULL once it is published. */
    struct event *event;
    size_t bytes;
};

static _Atomic uint64_t last_collection_ns;
static _Atomic uint64_t random_state;
static uint64_t last_census_ns;

/* Holders of the lock are in native code, so those who wait for it hold up no safepoint. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct watched *objects;
    size_t bytes;
    size_t sweep_at_bytes;
    /* One sample in this many is kept, once the live ones have outgrown the limit. */
    uint64_t thinning;
    bool is_finished;
} live;

static void let_go(JNIEnv *jni, struct watched *object)
{
    if (!object->reference)
        return;
    (*jni)->DeleteWeakGlobalRef(jni, object->reference);
    object->reference = NULL;
    live.bytes -= object->bytes;
}

static void drop(struct watched **link)
{
    struct watched *object = *link;
    *link = object->next;
    free(object->event);
    free(object);
}

/* Drops the dead, and all but one in `thinning` of the others. */
static void sweep(JNIEnv *jni, uint64_t thinning)
{
    for (struct watched **link = &live.objects; *link;) {
        struct watched *object = *link;
        if ((*jni)->IsSameObject(jni, object->reference, NULL) ||
            !chance_happens(&random_state, 1.0 / (double)thinning))
            let_go(jni, object);
        uint64_t id = (uintptr_t)object;
        if (!object->reference &&
            (object->event || RING_WRITE(AGENT_RECORD_DEATH, {&id, sizeof(id)})))
            drop(link);
        else
            link = &object->next;
    }
    live.thinning *= thinning;
}

void live_watch(JNIEnv *jni, jobject object, struct event *event)
{
    pthread_mutex_lock(&lock);
    if (live.bytes >= live.sweep_at_bytes) {
        sweep(jni, 1);
        if (live.bytes > LIMIT_BYTES)
            sweep(jni, 2);
        live.sweep_at_bytes = FIRST_SWEEP_BYTES + live.bytes * 2;
    }
    bool chosen = chance_happens(&random_state, 1.0 / (double)live.thinning);
    struct watched *watched = chosen ? malloc(sizeof(*watched)) : NULL;
    if (watched) {
        *watched = (struct watched){live.objects, (*jni)->NewWeakGlobalRef(jni, object), event,
                                    event->size};
        live.objects = watched;
        live.bytes += event->size;
    } else {
        if (chosen)
            ring_count_loss(AGENT_LOSS_ALLOCATION, event->record.weight * live.thinning);
        free(event);
    }
    pthread_mutex_unlock(&lock);
}

static void publish(struct watched *object, bool is_last_chance)
{
    if (is_last_chance)
        ring_wait_for_room();
    uint64_t id = (uintptr_t)object;
    if (ring_is_half_empty() && RING_WRITE(AGENT_RECORD_SURVIVOR, {&id, sizeof(id)},
                                           {&object->event->record, object->event->size})) {
        free(object->event);
        object->event = NULL;
    } else if (is_last_chance) {
        ring_count_loss(AGENT_LOSS_ALLOCATION, object->event->record.weight * live.thinning);
    }
}

/* Forcing a collection would pause the JVM, so alive means that an object has outlived one: those
 * allocated since the last are mostly garbage that nobody has looked at yet. */
static void take_census(JNIEnv *jni, bool is_last)
{
    uint64_t proven_ns = last_collection_ns;
    if (is_last && !proven_ns && live.objects) {
        session_report(AGENT_PROBLEM_NO_COLLECTION);
        proven_ns = UINT64_MAX;
    }
    sweep(jni, 1);
    struct agent_census_record census = {.thinning = live.thinning, .is_last = is_last};
    for (struct watched *object = live.objects; object; object = object->next) {
        if (object->event && object->event->record.time_ns > proven_ns)
            census.young_bytes += object->event->record.weight * live.thinning;
        else if (object->event)
            publish(object, is_last);
    }
    RING_WRITE(AGENT_RECORD_CENSUS, {&census, sizeof(census)});
}

static void take_census_unless_finished(JNIEnv *jni, bool is_last)
{
    if (!(session_settings.features & AGENT_LIVE_ONLY))
        return;
    pthread_mutex_lock(&lock);
    if (!live.is_finished)
        take_census(jni, is_last);
    live.is_finished |= is_last;
    pthread_mutex_unlock(&lock);
}

void live_work(JNIEnv *jni)
{
    uint64_t now_ns = session_time_ns();
    bool has_collected = last_collection_ns > last_census_ns;
    if (now_ns - last_census_ns < (has_collected ? LEAST_PERIOD_NS : LONGEST_PERIOD_NS))
        return;
    last_census_ns = now_ns;
    take_census_unless_finished(jni, false);
}

void live_finish(JNIEnv *jni)
{
    take_census_unless_finished(jni, true);
}

static void JNICALL on_collection(jvmtiEnv *env)
{
    (void)env;
    last_collection_ns = session_time_ns();
}

static void JNICALL on_vm_death(jvmtiEnv *env, JNIEnv *jni)
{
    (void)env;
    if (!session_enter())
        return;
    live_finish(jni);
    session_leave();
}

void live_start(void)
{
    const jvmtiCapabilities wanted = {.can_generate_garbage_collection_events = 1};
    live = (typeof(live)){.sweep_at_bytes = FIRST_SWEEP_BYTES, .thinning = 1};
    last_collection_ns = 0;
    last_census_ns = session_time_ns();
    random_state = ~last_census_ns;
    (*jvmti)->AddCapabilities(jvmti, &wanted);
    session_listen(JVMTI_EVENT_GARBAGE_COLLECTION_START, on_collection);
    session_listen(JVMTI_EVENT_VM_DEATH, on_vm_death);
}

void live_stop(JNIEnv *jni)
{
    for (; live.objects; drop(&live.objects))
        let_go(jni, live.objects);
}
