#include "jvmagent/allocations.h"

#include "jvmagent/event.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { LIVE_LIMIT_BYTES = 32 << 20, FIRST_SWEEP_BYTES = 1 << 20, DEFAULT_INTERVAL = 512 * 1024 };

struct live_object {
    struct live_object *next;
    jweak reference;
    struct event *event;
};

static bool sampling;
static _Atomic uint64_t last_collection_ns;

/* Holders of the lock are in native code, so those who wait for it hold up no safepoint. */
static pthread_mutex_t live_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct live_object *objects;
    size_t bytes;
    size_t sweep_at_bytes;
    /* One sample in this many is kept, once the live ones have outgrown the limit. */
    uint64_t thinning;
    uint64_t random_state;
} live;

/* 1 - exp(-x), without libm: a short series for a small x, doubled back up. */
static double chance_of_sample(double x)
{
    int halvings = 0;
    for (; x > 1.0 / 1024; halvings++)
        x /= 2;
    double chance = x * (1 - x / 2 * (1 - x / 3));
    while (halvings-- > 0)
        chance *= 2 - chance;
    return chance;
}

/* The JVM samples at exponentially distributed distances in the stream of allocated bytes. */
static uint64_t weigh(uint64_t size)
{
    double intervals = (double)size / (double)session_settings.alloc_interval_bytes;
    return size ? (uint64_t)((double)size / chance_of_sample(intervals)) : 0;
}

static bool one_in(uint64_t count)
{
    live.random_state = live.random_state * UINT64_C(6364136223846793005) + 1;
    return (live.random_state >> 33) % count == 0;
}

static void drop(JNIEnv *jni, struct live_object **link)
{
    struct live_object *object = *link;
    *link = object->next;
    live.bytes -= object->event->size;
    (*jni)->DeleteWeakGlobalRef(jni, object->reference);
    free(object->event);
    free(object);
}

/* Drops the dead, and keeps one in `thinning` of the others, with the weight of all. */
static void sweep(JNIEnv *jni, uint64_t thinning)
{
    for (struct live_object **link = &live.objects; *link;) {
        if ((*jni)->IsSameObject(jni, (*link)->reference, NULL) || !one_in(thinning)) {
            drop(jni, link);
        } else {
            (*link)->event->record.weight *= thinning;
            link = &(*link)->next;
        }
    }
    live.thinning *= thinning;
}

static void make_room(JNIEnv *jni)
{
    sweep(jni, 1);
    if (live.bytes > LIVE_LIMIT_BYTES / 2)
        sweep(jni, 2);
    live.sweep_at_bytes = live.bytes * 2 > FIRST_SWEEP_BYTES ? live.bytes * 2 : FIRST_SWEEP_BYTES;
}

/* Takes `event` over. */
static void watch(JNIEnv *jni, jobject allocated, struct event *event)
{
    pthread_mutex_lock(&live_lock);
    if (live.bytes >= live.sweep_at_bytes)
        make_room(jni);
    event->record.weight *= live.thinning;
    bool chosen = one_in(live.thinning);
    struct live_object *object = chosen ? malloc(sizeof(*object)) : NULL;
    if (object) {
        *object =
            (struct live_object){live.objects, (*jni)->NewWeakGlobalRef(jni, allocated), event};
        live.objects = object;
        live.bytes += event->size;
    } else {
        if (chosen)
            ring_count_loss(AGENT_LOSS_ALLOCATION, event->record.weight);
        free(event);
    }
    pthread_mutex_unlock(&live_lock);
}

static void JNICALL on_allocation(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object,
                                  jclass class, jlong size)
{
    (void)env;
    if (!session_enter())
        return;
    struct event *event = event_capture(jni, AGENT_LOSS_ALLOCATION, thread, class, (uint64_t)size,
                                        weigh((uint64_t)size));
    if (event && session_settings.features & AGENT_LIVE_ONLY) {
        watch(jni, object, event);
    } else if (event) {
        event_publish(AGENT_LOSS_ALLOCATION, event);
        free(event);
    }
    session_leave();
}

/* Forcing a collection would pause the JVM, so alive means that an object has outlived one: those
 * allocated since the last are mostly garbage that nobody has looked at yet. */
void allocations_finish(JNIEnv *jni)
{
    pthread_mutex_lock(&live_lock);
    uint64_t proven_ns = last_collection_ns;
    if (live.objects && !proven_ns)
        session_report(AGENT_PROBLEM_NO_COLLECTION);
    for (; live.objects; drop(jni, &live.objects)) {
        const struct live_object *object = live.objects;
        if ((proven_ns && object->event->record.time_ns > proven_ns) ||
            (*jni)->IsSameObject(jni, object->reference, NULL))
            continue;
        ring_wait_for_room();
        event_publish(AGENT_LOSS_ALLOCATION, object->event);
    }
    pthread_mutex_unlock(&live_lock);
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
    allocations_finish(jni);
    session_leave();
}

static void start_watching(void)
{
    const jvmtiCapabilities wanted = {.can_generate_garbage_collection_events = 1};
    live = (typeof(live)){
        .sweep_at_bytes = FIRST_SWEEP_BYTES, .thinning = 1, .random_state = session_time_ns()};
    last_collection_ns = 0;
    (*jvmti)->AddCapabilities(jvmti, &wanted);
    session_listen(JVMTI_EVENT_GARBAGE_COLLECTION_START, on_collection);
    session_listen(JVMTI_EVENT_VM_DEATH, on_vm_death);
}

void allocations_start(void)
{
    const jvmtiCapabilities wanted = {.can_generate_sampled_object_alloc_events = 1};
    uint64_t *interval = &session_settings.alloc_interval_bytes;
    *interval = *interval > INT32_MAX ? INT32_MAX : *interval ?: DEFAULT_INTERVAL;
    if ((*jvmti)->AddCapabilities(jvmti, &wanted)) {
        /* Only one agent at a time can have it. */
        jint version = 0;
        (*jvmti)->GetVersionNumber(jvmti, &version);
        session_report(version >= JVMTI_VERSION_11 ? AGENT_PROBLEM_HEAP_SAMPLING_TAKEN
                                                   : AGENT_PROBLEM_NO_HEAP_SAMPLING);
        return;
    }
    if (session_settings.features & AGENT_LIVE_ONLY)
        start_watching();
    sampling = !(*jvmti)->SetHeapSamplingInterval(jvmti, (jint)*interval) &&
               session_listen(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, on_allocation);
    if (!sampling)
        session_report(AGENT_PROBLEM_NO_HEAP_SAMPLING);
}

void allocations_stop(JNIEnv *jni)
{
    if (sampling)
        (*jvmti)->SetHeapSamplingInterval(jvmti, DEFAULT_INTERVAL);
    sampling = false;
    while (live.objects)
        drop(jni, &live.objects);
}
