#include "jvmagent/allocations.h"

#include "jvmagent/calibration.h"
#include "jvmagent/event.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    LIVE_LIMIT_BYTES = 32 << 20,
    FIRST_SWEEP_BYTES = 1 << 20,
    DEFAULT_INTERVAL = 512 * 1024,
    FINE_INTERVAL = 64 * 1024,
};

struct live_object {
    struct live_object *next;
    jweak reference;
    struct event *event;
};

static bool sampling;
static uint64_t vm_interval_bytes;
static _Atomic uint64_t random_state;
static _Atomic uint64_t last_collection_ns;

/* Holders of the lock are in native code, so those who wait for it hold up no safepoint. */
static pthread_mutex_t live_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct live_object *objects;
    size_t bytes;
    size_t sweep_at_bytes;
    /* One sample in this many is kept, once the live ones have outgrown the limit. */
    uint64_t thinning;
} live;

/* Samples lie at exponentially distributed distances in the stream of allocated bytes, so this is
 * 1 - exp(-size / interval). Without libm: a short series for a small x, doubled back up. */
static double chance_of_sample(jlong size, uint64_t interval_bytes)
{
    double x = (double)size / (double)interval_bytes;
    int halvings = 0;
    for (; x > 1.0 / 1024; halvings++)
        x /= 2;
    double chance = x * (1 - x / 2 * (1 - x / 3));
    while (halvings-- > 0)
        chance *= 2 - chance;
    return chance;
}

/* Whether something with this chance happens. The generator is SplitMix64. */
static bool happens(double chance)
{
    uint64_t bits = atomic_fetch_add(&random_state, UINT64_C(0x9e3779b97f4a7c15));
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)(bits >> 11) * 0x1p-53 < chance;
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
        if ((*jni)->IsSameObject(jni, (*link)->reference, NULL) ||
            !happens(1.0 / (double)thinning)) {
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
    bool chosen = happens(1.0 / (double)live.thinning);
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

static void sample(JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size)
{
    double chance = chance_of_sample(size, session_settings.alloc_interval_bytes);
    double vm_chance =
        calibration_true_chance(jni, size, chance_of_sample(size, vm_interval_bytes));
    chance = chance < vm_chance ? chance : vm_chance;
    if (!happens(chance / vm_chance))
        return;
    struct event *event = event_capture(jni, AGENT_LOSS_ALLOCATION, thread, class, (uint64_t)size,
                                        (uint64_t)((double)size / chance));
    if (event && session_settings.features & AGENT_LIVE_ONLY) {
        watch(jni, object, event);
    } else if (event) {
        event_publish(AGENT_LOSS_ALLOCATION, event);
        free(event);
    }
}

static void JNICALL on_allocation(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object,
                                  jclass class, jlong size)
{
    (void)env;
    if (!session_enter())
        return;
    sample(jni, thread, object, class, size);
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
    live = (typeof(live)){.sweep_at_bytes = FIRST_SWEEP_BYTES, .thinning = 1};
    last_collection_ns = 0;
    (*jvmti)->AddCapabilities(jvmti, &wanted);
    session_listen(JVMTI_EVENT_GARBAGE_COLLECTION_START, on_collection);
    session_listen(JVMTI_EVENT_VM_DEATH, on_vm_death);
}

/* Before 25, the JVM miscounts around objects that are too large for a TLAB (JDK-8356372), which
 * put sites a quarter off at the default interval. At a fine one such objects are nearly all
 * sampled anyway, and the agent thins the samples out before it takes any stack. */
static uint64_t choose_vm_interval(void)
{
    uint64_t most = session_feature_version() < 25 ? FINE_INTERVAL : INT32_MAX;
    uint64_t wanted = session_settings.alloc_interval_bytes;
    return wanted < most ? wanted : most;
}

void allocations_start(JNIEnv *jni)
{
    const jvmtiCapabilities wanted = {.can_generate_sampled_object_alloc_events = 1};
    if ((*jvmti)->AddCapabilities(jvmti, &wanted)) {
        /* Only one agent at a time can have it. */
        session_report(session_feature_version() >= 11 ? AGENT_PROBLEM_HEAP_SAMPLING_TAKEN
                                                       : AGENT_PROBLEM_NO_HEAP_SAMPLING);
        return;
    }
    if (session_settings.features & AGENT_LIVE_ONLY)
        start_watching();
    calibration_start(jni);
    random_state = session_time_ns();
    vm_interval_bytes = choose_vm_interval();
    sampling = !(*jvmti)->SetHeapSamplingInterval(jvmti, (jint)vm_interval_bytes) &&
               session_listen(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, on_allocation);
    if (!sampling)
        session_report(AGENT_PROBLEM_NO_HEAP_SAMPLING);
}

void allocations_stop(JNIEnv *jni)
{
    if (sampling)
        (*jvmti)->SetHeapSamplingInterval(jvmti, DEFAULT_INTERVAL);
    sampling = false;
    calibration_stop();
    while (live.objects)
        drop(jni, &live.objects);
}
