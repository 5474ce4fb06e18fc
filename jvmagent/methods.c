#include "jvmagent/methods.h"

#include "jvmagent/classes.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum {
    PUBLISHED_BITS = 18,
    PUBLISHED_SLOTS = 1 << PUBLISHED_BITS,
    PROBES = 16,
    /* After this many, both sides start afresh, so that class churn cannot fill their memory. */
    FORGET_COUNT = PUBLISHED_SLOTS / 2,
    WANTED_SLOTS = 4096,
};

/* Two lock-free sets that may lose members, which then are merely published or wanted again. */
static struct method_sets {
    _Atomic(jmethodID) published[PUBLISHED_SLOTS];
    _Atomic(jmethodID) wanted[WANTED_SLOTS];
} * sets;
static atomic_uint published_count;
static atomic_uint wanted_count;

bool methods_start(void)
{
    void *memory =
        mmap(NULL, sizeof(*sets), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sets = memory == MAP_FAILED ? NULL : memory;
    published_count = wanted_count = 0;
    return sets;
}

void methods_stop(void)
{
    if (sets)
        munmap(sets, sizeof(*sets));
    sets = NULL;
}

/* The slot that holds the method, or else the one that should. */
static _Atomic(jmethodID) *published_slot(jmethodID method)
{
    uint32_t first = methods_hash(method, PUBLISHED_BITS);
    for (uint32_t i = 0; i < PROBES; i++) {
        _Atomic(jmethodID) *slot = &sets->published[(first + i) % PUBLISHED_SLOTS];
        jmethodID held = *slot;
        if (held == method || !held)
            return slot;
    }
    return &sets->published[first];
}

static bool is_published(jmethodID method)
{
    return !method || *published_slot(method) == method;
}

/* Packs the table in place. */
static struct ring_part pack_lines(jvmtiLineNumberEntry *entries, jint count)
{
    for (jint i = 0; i < count; i++) {
        struct agent_line line = {(uint32_t)entries[i].start_location,
                                  (uint32_t)entries[i].line_number};
        memcpy((char *)entries + i * sizeof(line), &line, sizeof(line));
    }
    return (struct ring_part){entries, count * sizeof(struct agent_line)};
}

static bool write_method(jclass class, jmethodID method)
{
    char *class_signature = NULL;
    char *name = NULL;
    char *signature = NULL;
    char *source_file = NULL;
    jvmtiLineNumberEntry *lines = NULL;
    jint line_count = 0;
    jint modifiers = 0;
    bool written = false;
    if (!(*jvmti)->GetClassSignature(jvmti, class, &class_signature, NULL) &&
        !(*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL)) {
        (*jvmti)->GetSourceFileName(jvmti, class, &source_file);
        (*jvmti)->GetMethodModifiers(jvmti, method, &modifiers);
        if ((*jvmti)->GetLineNumberTable(jvmti, method, &line_count, &lines))
            line_count = 0;
        struct agent_method_record record = {(uintptr_t)method, (uint32_t)modifiers};
        written = RING_WRITE(AGENT_RECORD_METHOD, {&record, sizeof(record)},
                             ring_text(class_signature), ring_text(name), ring_text(signature),
                             ring_text(source_file), pack_lines(lines, line_count));
    }
    session_release(class_signature);
    session_release(name);
    session_release(signature);
    session_release(source_file);
    session_release(lines);
    return written;
}

void methods_publish(JNIEnv *jni, jmethodID method)
{
    jclass class;
    if (is_published(method) || (*jvmti)->GetMethodDeclaringClass(jvmti, method, &class))
        return;
    if (write_method(class, method)) {
        *published_slot(method) = method;
        published_count++;
    }
    (*jni)->DeleteLocalRef(jni, class);
}

bool methods_want(jmethodID method)
{
    if (is_published(method))
        return false;
    unsigned index = wanted_count++;
    sets->wanted[index % WANTED_SLOTS] = method;
    return true;
}

static void forget_if_many(void)
{
    /* Live objects are published at the end, with methods that were named long before. */
    if (published_count < FORGET_COUNT || session_settings.features & AGENT_LIVE_ONLY ||
        !ring_write(AGENT_RECORD_METHODS_FORGOTTEN, NULL, 0))
        return;
    published_count = 0;
    for (size_t i = 0; i < PUBLISHED_SLOTS; i++)
        atomic_store_explicit(&sets->published[i], NULL, memory_order_relaxed);
}

void methods_publish_wanted(JNIEnv *jni)
{
    forget_if_many();

    for (size_t i = 0; i < WANTED_SLOTS; i++) {
        jmethodID method = sets->wanted[i] ? atomic_exchange(&sets->wanted[i], NULL) : NULL;
        jclass class = is_published(method) ? NULL : classes_hold(jni, method);
        if (class) {
            methods_publish(jni, method);
            (*jni)->DeleteLocalRef(jni, class);
        }
    }
}
