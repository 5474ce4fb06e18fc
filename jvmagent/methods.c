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
    /* Both sides start afresh after this many, or when most may be of unloaded classes. */
    FORGET_COUNT = PUBLISHED_SLOTS / 2,
    WANTED_SLOTS = 4096,
};

/* The collector keeps a forgotten method until the next time, for the records still on their way.
 */
#define LEAST_FORGET_PERIOD_NS UINT64_C(10000000000)

/* Two lock-free sets that may lose members, which then are merely published or wanted again. */
static struct method_sets {
    _Atomic(jmethodID) published[PUBLISHED_SLOTS];
    _Atomic(jmethodID) wanted[WANTED_SLOTS];
} * sets;
static atomic_uint published_count;
static atomic_uint wanted_count;
static size_t unloaded_count;
static uint64_t forgotten_ns;

bool methods_start(void)
{
    void *memory =
        mmap(NULL, sizeof(*sets), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sets = memory == MAP_FAILED ? NULL : memory;
    published_count = wanted_count = 0;
    unloaded_count = 0;
    forgotten_ns = session_time_ns();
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

void methods_note_unloaded(size_t count)
{
    unloaded_count += count;
}

static void forget_if_many(void)
{
    bool is_due = published_count >= FORGET_COUNT ||
                  (unloaded_count > published_count / 2 &&
                   session_time_ns() > forgotten_ns + LEAST_FORGET_PERIOD_NS);
    /* Live objects are published at the end, with methods that were named long before. */
    if (!is_due || session_settings.features & AGENT_LIVE_ONLY ||
        !ring_write(AGENT_RECORD_METHODS_FORGOTTEN, NULL, 0))
        return;
    published_count = 0;
    unloaded_count = 0;
    forgotten_ns = session_time_ns();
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
