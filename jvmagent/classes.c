#include "jvmagent/classes.h"

#include "jvmagent/session.h"

#include <stdlib.h>
#include <time.h>

enum {
    BUCKET_BITS = 16,
    SLICE_NS = 2000000,
    /* An id usually takes well under a microsecond to make. */
    SLOW_ID_NS = 25000,
    SLOW_CLASS_LIMIT = 100,
    /* About what the JVM's ids and the index here take together. */
    BYTES_PER_CLASS = 400,
    BYTES_PER_METHOD = 96,
    /* About what the ids of an unloaded class leave behind, beside a pointer for each method. */
    STRANDED_BYTES_PER_CLASS = 128,
    STRANDED_LIMIT_BYTES = 1 << 20,
    CLASSES_BETWEEN_SWEEPS = 4000,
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

size_t classes_unloaded_method_count;

/* Any thread adds to this list, without a lock for class loading to wait on. */
static _Atomic(struct known_class *) arrivals;
/* The agent's thread moves them here, and puts their methods in the buckets. */
static struct known_class *indexed;
static struct known_method **buckets;
static size_t indexed_count;

/* Local references to the classes that were there at the start. */
static struct {
    jclass *classes;
    jint count;
    jint done;
} backlog;

/* How many more classes have lately been slow than fast. */
static atomic_int slow_classes;
static atomic_size_t held_bytes;
/* Of all sessions. */
static size_t stranded_bytes;
static bool follows_new_classes;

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

static size_t class_bytes(const struct known_class *known)
{
    return BYTES_PER_CLASS + (size_t)known->method_count * BYTES_PER_METHOD;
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
        *known = (struct known_class){arrivals, (*jni)->NewWeakGlobalRef(jni, class), count};
        for (jint i = 0; i < count; i++)
            known->methods[i] = (struct known_method){NULL, ids[i], known->reference};
        held_bytes += class_bytes(known);
        while (!atomic_compare_exchange_weak(&arrivals, &known->next, known))
            continue;
    }
    session_release(ids);
}

/* The link to the method's entry, or to the end of its bucket. */
static struct known_method **find_link(jmethodID id)
{
    struct known_method **link = &buckets[classes_hash(id, BUCKET_BITS)];
    while (*link && (*link)->id != id)
        link = &(*link)->next_in_bucket;
    return link;
}

/* Drops the classes that were unloaded, or all. */
static void sweep(JNIEnv *jni, bool drops_all)
{
    for (struct known_class **link = &indexed, *known; (known = *link);) {
        bool is_unloaded = (*jni)->IsSameObject(jni, known->reference, NULL);
        if (!is_unloaded && !drops_all) {
            link = &known->next;
            continue;
        }
        if (is_unloaded) {
            stranded_bytes += STRANDED_BYTES_PER_CLASS + known->method_count * sizeof(void *);
            classes_unloaded_method_count += (size_t)known->method_count;
        }
        for (jint i = 0; i < known->method_count; i++) {
            struct known_method **entry = find_link(known->methods[i].id);
            if (*entry == &known->methods[i])
                *entry = known->methods[i].next_in_bucket;
        }
        *link = known->next;
        held_bytes -= class_bytes(known);
        (*jni)->DeleteWeakGlobalRef(jni, known->reference);
        free(known);
    }
}

static void index_arrivals(JNIEnv *jni)
{
    struct known_class *next;
    for (struct known_class *known = atomic_exchange(&arrivals, NULL); known; known = next) {
        next = known->next;
        known->next = indexed;
        indexed = known;
        /* A class that is prepared as the session starts comes twice. */
        for (jint i = 0; i < known->method_count; i++) {
            struct known_method **entry = find_link(known->methods[i].id);
            *entry = *entry ?: &known->methods[i];
        }
        if (++indexed_count % CLASSES_BETWEEN_SWEEPS == 0)
            sweep(jni, false);
    }
}

jclass classes_hold(JNIEnv *jni, jmethodID method)
{
    index_arrivals(jni);
    const struct known_method *known = buckets ? *find_link(method) : NULL;
    return known ? (*jni)->NewLocalRef(jni, known->class) : NULL;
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

bool classes_start(JNIEnv *jni)
{
    buckets = session_map(sizeof(void *) << BUCKET_BITS);
    if (!buckets)
        return false;
    slow_classes = 0;
    session_listen(JVMTI_EVENT_CLASS_LOAD, on_class_load);
    follows_new_classes = session_listen(JVMTI_EVENT_CLASS_PREPARE, on_class_prepare);
    if ((*jvmti)->GetLoadedClasses(jvmti, &backlog.count, &backlog.classes))
        backlog.count = 0;
    session_expect_references(jni, backlog.count);
    return true;
}

/* The JVM also makes an id for each compiled method that it tells of. */
void classes_limit_stranded_ids(void)
{
    if (!follows_new_classes || stranded_bytes < STRANDED_LIMIT_BYTES)
        return;
    follows_new_classes = false;
    session_ignore(JVMTI_EVENT_CLASS_PREPARE);
    session_ignore(JVMTI_EVENT_COMPILED_METHOD_LOAD);
    session_report(AGENT_PROBLEM_STRANDED_METHOD_IDS);
}

bool classes_work(JNIEnv *jni)
{
    uint64_t end_ns = session_time_ns() + SLICE_NS;
    while (backlog.done < backlog.count && session_time_ns() < end_ns) {
        jclass class = backlog.classes[backlog.done++];
        add_class(jni, class);
        (*jni)->DeleteLocalRef(jni, class);
    }
    index_arrivals(jni);
    return backlog.done < backlog.count;
}

void classes_stop(JNIEnv *jni)
{
    follows_new_classes = false;
    index_arrivals(jni);
    sweep(jni, true);
    buckets = NULL;
    classes_unloaded_method_count = 0;
    /* The references that are left go when the thread detaches. */
    session_release(backlog.classes);
    backlog = (typeof(backlog)){0};
}
