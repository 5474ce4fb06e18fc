#include "jvmagent/live.h"

#include "jvmagent/ring.h"
#include "jvmagent/session.h"

#include <pthread.h>

enum {
    LEAST_PERIOD_NS = 200000000,
    /* A concurrent collection clears references long after it began. */
    LONGEST_PERIOD_NS = 2000000000,
};

static _Atomic uint64_t collection_ns;
static uint64_t swept_ns;

/* Holders of the lock are in native code, so those who wait for it hold up no safepoint. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* By slot. NULL outside a session with AGENT_LIVE_ONLY. */
static jweak *objects;
static uint32_t next_slot;
static uint8_t last_tag;
/* The shared memory has a copy. */
static struct agent_census census;

/* Frees the slots of dead objects, and of all but one in `thinning` of the others. Returns how many
 * stay. */
static size_t sweep(JNIEnv *jni, uint64_t thinning)
{
    census.collection_ns = collection_ns;
    census.thinning *= thinning;
    size_t count = 0;
    for (size_t slot = 0; slot < AGENT_LIVE_SLOTS; slot++) {
        if (objects[slot] && ((*jni)->IsSameObject(jni, objects[slot], NULL) ||
                              !session_happens(1.0 / (double)thinning))) {
            (*jni)->DeleteWeakGlobalRef(jni, objects[slot]);
            objects[slot] = NULL;
            ring_shared->live_tags[slot] = 0;
        }
        count += objects[slot] != NULL;
    }
    atomic_thread_fence(memory_order_release);
    ring_shared->census = census;
    return count;
}

static void find_free_slot(JNIEnv *jni)
{
    while (objects[next_slot]) {
        next_slot = (next_slot + 1) % AGENT_LIVE_SLOTS;
        if (next_slot == 0 && sweep(jni, 1) > AGENT_LIVE_SLOTS / 2)
            sweep(jni, 2);
    }
}

uint32_t live_watch(JNIEnv *jni, jobject object)
{
    uint32_t ticket = 0;
    pthread_mutex_lock(&lock);
    if (!census.is_last)
        find_free_slot(jni);
    if (!census.is_last && session_happens(1.0 / (double)census.thinning)) {
        objects[next_slot] = (*jni)->NewWeakGlobalRef(jni, object);
        last_tag = last_tag % UINT8_MAX + 1;
        ring_shared->live_tags[next_slot] = objects[next_slot] ? last_tag : 0;
        ticket = last_tag * AGENT_LIVE_SLOTS + next_slot;
    }
    pthread_mutex_unlock(&lock);
    return ticket;
}

static void take_census(JNIEnv *jni, bool is_last)
{
    pthread_mutex_lock(&lock);
    if (objects && !census.is_last) {
        census.is_last = is_last;
        sweep(jni, 1);
    }
    pthread_mutex_unlock(&lock);
}

void live_work(JNIEnv *jni)
{
    uint64_t now_ns = session_time_ns();
    if (now_ns - swept_ns < (collection_ns > swept_ns ? LEAST_PERIOD_NS : LONGEST_PERIOD_NS))
        return;
    swept_ns = now_ns;
    take_census(jni, false);
}

void live_finish(JNIEnv *jni)
{
    take_census(jni, true);
}

static void JNICALL on_collection(jvmtiEnv *env)
{
    (void)env;
    collection_ns = session_time_ns();
}

static void JNICALL on_vm_death(jvmtiEnv *env, JNIEnv *jni)
{
    (void)env;
    if (!session_enter())
        return;
    live_finish(jni);
    session_leave();
}

bool live_start(void)
{
    const jvmtiCapabilities wanted = {.can_generate_garbage_collection_events = 1};
    census = (struct agent_census){.thinning = 1};
    collection_ns = 0;
    objects = session_map(AGENT_LIVE_SLOTS * sizeof(jweak));
    (*jvmti)->AddCapabilities(jvmti, &wanted);
    session_listen(JVMTI_EVENT_GARBAGE_COLLECTION_START, on_collection);
    session_listen(JVMTI_EVENT_VM_DEATH, on_vm_death);
    return objects;
}

void live_stop(JNIEnv *jni)
{
    for (size_t slot = 0; objects && slot < AGENT_LIVE_SLOTS; slot++) {
        if (objects[slot])
            (*jni)->DeleteWeakGlobalRef(jni, objects[slot]);
    }
    objects = NULL;
}
