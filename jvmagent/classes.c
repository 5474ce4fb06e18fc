#include "jvmagent/classes.h"

#include "jvmagent/channel.h"
#include "jvmagent/methods.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"

#include <stdlib.h>
#include <time.h>

enum {
    BUCKET_BITS = 16,
    /* An id usually takes well under a microsecond to make. */
    SLOW_ID_NS = 25000,
    SLOW_CLASS_LIMIT = 100,
    /* About what the JVM's ids and the index here take together. */
    BYTES_PER_CLASS = 400,
    BYTES_PER_METHOD = 96,
    /* About what the ids of an unloaded class leave behind, beside a pointer for each method. */
    STRANDED_BYTES_PER_CLASS = 128,
    STRANDED_LIMIT_BYTES = 1 << 20,
    /* Unloaded classes are counted each time that the index has grown by this much. */
    COUNTING_STEP_BYTES = 2 << 20,
};

struct known_class {
    struct known_class *next;
    jweak reference;
    jint method_count;
    struct known_method {
        struct known_method *next_in_bucket;
        jmethodID id;
        jweak class;
    } methods[];
};

/* Any thread adds to these lists, without a lock for class loading to wait on. Nothing leaves them
 * before the session ends: the limit on stranded ids also bounds the entries of unloaded classes.
 */
static _Atomic(struct known_class *) classes;
static _Atomic(struct known_method *) *buckets;

/* How many more classes have lately been slow than fast. */
static atomic_int slow_classes;
static atomic_size_t held_bytes;
/* Of all sessions. */
static size_t stranded_bytes;
static size_t counted_at_bytes;

static int64_t thread_cpu_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

/* JDK 8 searches all of a class loader's ids for each new one (JDK-8062116). With tens of thousands
 * of methods that would slow class loading down for good, so then no more are made. */
static jint make_method_ids(jclass class, jmethodID **ids)
{
    if (slow_classes >= SLOW_CLASS_LIMIT)
        return 0;
    jint count = 0;
    int64_t start_ns = thread_cpu_ns();
    if ((*jvmti)->GetClassMethods(jvmti, class, &count, ids) || count == 0)
        return 0;
    if (thread_cpu_ns() - start_ns < (int64_t)count * SLOW_ID_NS)
        slow_classes -= slow_classes > 0;
    else if (++slow_classes >= SLOW_CLASS_LIMIT)
        session_report(AGENT_PROBLEM_SLOW_METHOD_IDS);
    return count;
}

static void index_method(struct known_method *method)
{
    _Atomic(struct known_method *) *bucket =
        &buckets[agent_hash((uintptr_t)method->id, BUCKET_BITS)];
    while (!atomic_compare_exchange_weak(bucket, &method->next_in_bucket, method))
        continue;
}

static void add_class(JNIEnv *jni, jclass class)
{
    if (held_bytes > session_settings.memory_budget_bytes) {
        session_report(AGENT_PROBLEM_MEMORY_BUDGET);
        return;
    }
    jmethodID *ids = NULL;
    jint count = make_method_ids(class, &ids);
    struct known_class *known =
        count ? malloc(sizeof(*known) + count * sizeof(struct known_method)) : NULL;
    if (known) {
        *known = (struct known_class){NULL, (*jni)->NewWeakGlobalRef(jni, class), count};
        for (jint i = 0; i < count; i++) {
            known->methods[i] = (struct known_method){NULL, ids[i], known->reference};
            index_method(&known->methods[i]);
            if (session_settings.features & AGENT_ALL_METHODS)
                methods_publish(jni, ids[i]);
        }
        held_bytes += BYTES_PER_CLASS + (size_t)count * BYTES_PER_METHOD;
        while (!atomic_compare_exchange_weak(&classes, &known->next, known))
            continue;
    }
    session_release(ids);
}

void classes_publish_wanted(JNIEnv *jni)
{
    for (jmethodID id; (id = methods_take_wanted());) {
        const struct known_method *known = buckets[agent_hash((uintptr_t)id, BUCKET_BITS)];
        while (known && known->id != id)
            known = known->next_in_bucket;
        jclass class = known ? (*jni)->NewLocalRef(jni, known->class) : NULL;
        if (class)
            methods_publish(jni, id);
        (*jni)->DeleteLocalRef(jni, class);
    }
}

/* AsyncGetCallTrace refuses to work unless someone listens to this event. */
static void JNICALL on_class_load(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
    (void)env, (void)jni, (void)thread, (void)class;
}

static void JNICALL on_class_prepare(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
    (void)env, (void)thread;
    if (!session_enter())
        return;
    add_class(jni, class);
    session_leave();
}

bool classes_start(void)
{
    slow_classes = 0;
    held_bytes = counted_at_bytes = 0;
    buckets = session_map(sizeof(*buckets) << BUCKET_BITS);
    return buckets && session_listen(JVMTI_EVENT_CLASS_LOAD, on_class_load) &&
           session_listen(JVMTI_EVENT_CLASS_PREPARE, on_class_prepare);
}

void classes_list(JNIEnv *jni)
{
    jclass *loaded;
    jint count;
    if (!buckets || (*jvmti)->GetLoadedClasses(jvmti, &count, &loaded))
        return;
    session_expect_references(jni, count);
    /* The references that are left over go when the thread detaches. */
    for (jint i = 0; i < count && (i % 256 || channel_wait(0)); i++) {
        ring_wait_for_room();
        add_class(jni, loaded[i]);
        (*jni)->DeleteLocalRef(jni, loaded[i]);
    }
    session_release(loaded);
}

static void count_stranded_ids(JNIEnv *jni)
{
    counted_at_bytes = held_bytes;
    for (struct known_class *known = classes; known; known = known->next) {
        if (known->method_count && (*jni)->IsSameObject(jni, known->reference, NULL)) {
            stranded_bytes += STRANDED_BYTES_PER_CLASS + known->method_count * sizeof(void *);
            known->method_count = 0;
        }
    }
}

/* The JVM also makes an id for each compiled method that it tells of. */
void classes_limit_stranded_ids(JNIEnv *jni)
{
    if (held_bytes > counted_at_bytes + COUNTING_STEP_BYTES)
        count_stranded_ids(jni);
    if (!buckets || stranded_bytes < STRANDED_LIMIT_BYTES)
        return;
    session_ignore(JVMTI_EVENT_CLASS_PREPARE);
    session_ignore(JVMTI_EVENT_COMPILED_METHOD_LOAD);
    session_report(AGENT_PROBLEM_STRANDED_METHOD_IDS);
}

void classes_stop(JNIEnv *jni)
{
    count_stranded_ids(jni);
    for (struct known_class *known; (known = classes); free(known)) {
        classes = known->next;
        (*jni)->DeleteWeakGlobalRef(jni, known->reference);
    }
    buckets = NULL;
}
