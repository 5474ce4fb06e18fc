#include "jvmagent/classes.h"

#include "jvmagent/methods.h"
#include "jvmagent/session.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum {
    FIRST_INDEX_BITS = 14,
    SLICE_NS = 2000000,
    /* An id usually takes well under a microsecond to make. */
    SLOW_ID_NS = 25000,
    SLOW_CLASS_LIMIT = 100,
    /* About what the ids of an unloaded class leave behind, beside a pointer for each method. */
    STRANDED_BYTES_PER_CLASS = 128,
    STRANDED_LIMIT_BYTES = 1 << 20,
    /* Only a rebuild notices unloaded classes, and a large index has room for very many. */
    MOST_CLASSES_BETWEEN_REBUILDS = 4000,
};

struct known_class {
    struct known_class *next;
    jweak reference;
    jint method_count;
    jmethodID *methods;
};

struct index_entry {
    jmethodID method;
    jweak class;
};

/* Any thread adds to this list, without a lock for class loading to wait on. */
static _Atomic(struct known_class *) arrivals;
static struct known_class *indexed;

static struct {
    struct index_entry *entries;
    unsigned bits;
    size_t count;
    size_t added_classes;
} by_method;

/* Local references to the classes that were there at the start. */
static struct {
    jclass *classes;
    jint count;
    jint done;
} backlog;

/* How many more classes have lately been slow than fast. */
static atomic_int slow_classes;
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
static bool make_method_ids(jclass class, struct known_class *known)
{
    if (slow_classes >= SLOW_CLASS_LIMIT)
        return false;
    int64_t start_ns = thread_cpu_ns();
    if ((*jvmti)->GetClassMethods(jvmti, class, &known->method_count, &known->methods) ||
        known->method_count == 0)
        return false;
    if (thread_cpu_ns() - start_ns < (int64_t)known->method_count * SLOW_ID_NS)
        slow_classes -= slow_classes > 0;
    else if (++slow_classes >= SLOW_CLASS_LIMIT)
        session_report(AGENT_PROBLEM_SLOW_METHOD_IDS);
    return true;
}

static void add_class(JNIEnv *jni, jclass class)
{
    struct known_class *known = calloc(1, sizeof(*known));
    if (!known)
        return;
    if (make_method_ids(class, known))
        known->reference = (*jni)->NewWeakGlobalRef(jni, class);
    if (!known->reference) {
        session_release(known->methods);
        free(known);
        return;
    }
    known->next = arrivals;
    while (!atomic_compare_exchange_weak(&arrivals, &known->next, known))
        continue;
}

static void free_class(JNIEnv *jni, struct known_class *known)
{
    if ((*jni)->IsSameObject(jni, known->reference, NULL)) {
        stranded_bytes += STRANDED_BYTES_PER_CLASS + (size_t)known->method_count * sizeof(void *);
        methods_note_unloaded((size_t)known->method_count);
    }
    (*jni)->DeleteWeakGlobalRef(jni, known->reference);
    session_release(known->methods);
    free(known);
}

static struct index_entry *find_entry(jmethodID method)
{
    size_t slot = methods_hash(method, by_method.bits);
    while (by_method.entries[slot].method && by_method.entries[slot].method != method)
        slot = (slot + 1) & (((size_t)1 << by_method.bits) - 1);
    return &by_method.entries[slot];
}

static void index_class(const struct known_class *known)
{
    for (jint i = 0; i < known->method_count; i++)
        *find_entry(known->methods[i]) = (struct index_entry){known->methods[i], known->reference};
}

/* Drops the classes that were unloaded, and makes an index with room to grow for the rest. */
static void rebuild_index(JNIEnv *jni)
{
    by_method.count = by_method.added_classes = 0;
    for (struct known_class **link = &indexed; *link;) {
        struct known_class *known = *link;
        if ((*jni)->IsSameObject(jni, known->reference, NULL)) {
            *link = known->next;
            free_class(jni, known);
        } else {
            by_method.count += (size_t)known->method_count;
            link = &known->next;
        }
    }
    by_method.bits = FIRST_INDEX_BITS;
    while (((size_t)1 << by_method.bits) < by_method.count * 2)
        by_method.bits++;
    free(by_method.entries);
    by_method.entries = calloc((size_t)1 << by_method.bits, sizeof(struct index_entry));
    for (const struct known_class *known = indexed; known && by_method.entries; known = known->next)
        index_class(known);
}

static void index_arrivals(JNIEnv *jni)
{
    struct known_class *next;
    for (struct known_class *known = atomic_exchange(&arrivals, NULL); known; known = next) {
        next = known->next;
        known->next = indexed;
        indexed = known;
        by_method.count += (size_t)known->method_count;
        if (by_method.entries && by_method.count <= ((size_t)3 << by_method.bits) / 4 &&
            ++by_method.added_classes < MOST_CLASSES_BETWEEN_REBUILDS)
            index_class(known);
        else
            rebuild_index(jni);
    }
}

jclass classes_hold(JNIEnv *jni, jmethodID method)
{
    index_arrivals(jni);
    jweak class = by_method.entries ? find_entry(method)->class : NULL;
    return class ? (*jni)->NewLocalRef(jni, class) : NULL;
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

void classes_start(JNIEnv *jni)
{
    slow_classes = 0;
    session_listen(JVMTI_EVENT_CLASS_LOAD, on_class_load);
    follows_new_classes = session_listen(JVMTI_EVENT_CLASS_PREPARE, on_class_prepare);
    if ((*jvmti)->GetLoadedClasses(jvmti, &backlog.count, &backlog.classes))
        backlog.count = 0;
    session_expect_references(jni, backlog.count);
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

static void free_classes(JNIEnv *jni, struct known_class *list)
{
    for (struct known_class *next; list; list = next) {
        next = list->next;
        free_class(jni, list);
    }
}

void classes_stop(JNIEnv *jni)
{
    follows_new_classes = false;
    free_classes(jni, atomic_exchange(&arrivals, NULL));
    free_classes(jni, indexed);
    indexed = NULL;
    free(by_method.entries);
    by_method = (typeof(by_method)){0};
    /* The references that are left go when the thread detaches. */
    session_release(backlog.classes);
    backlog = (typeof(backlog)){0};
}
