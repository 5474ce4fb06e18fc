#include "jvmagent/methods.h"

#include "jvmagent/ring.h"
#include "jvmagent/session.h"

enum {
    PUBLISHED_BITS = 18,
    PUBLISHED_SLOTS = 1 << PUBLISHED_BITS,
    PROBES = 16,
    /* Both sides start afresh after this many, most of which may be of unloaded classes. */
    FORGET_COUNT = PUBLISHED_SLOTS / 2,
    WANTED_SLOTS = 4096,
    /* No program is mapped below this. */
    LEAST_ADDRESS = 1 << 22,
};

/* Two lock-free sets that may lose members, which then are merely published or wanted again. */
static struct method_sets {
    _Atomic uint64_t published[PUBLISHED_SLOTS];
    _Atomic(jmethodID) wanted[WANTED_SLOTS];
    atomic_uint published_count;
    atomic_uint wanted_count;
    unsigned taken_count;
} * sets;

bool methods_start(void)
{
    const jvmtiCapabilities names = {.can_get_line_numbers = 1, .can_get_source_file_name = 1};
    (*jvmti)->AddCapabilities(jvmti, &names);
    sets = session_map(sizeof(*sets));
    return sets;
}

/* A jmethodID is the address of a word that is never freed. It points to HotSpot's Method, and a
 * redefinition points it to a new one. From JDK 26 on it is a counter (JDK-8268406), which an
 * update could bring to others. */
static uint64_t with_version(jmethodID method)
{
    bool is_address = jdk_version < 26 && (uintptr_t)method >= LEAST_ADDRESS;
    return (uintptr_t)method |
           (is_address ? agent_method_version(*(volatile uintptr_t *)method) : 0);
}

/* The slot that holds some version of the method, or else the one that should. */
static _Atomic uint64_t *published_slot(jmethodID method)
{
    uint32_t first = agent_hash((uintptr_t)method, PUBLISHED_BITS);
    for (uint32_t i = 0; i < PROBES; i++) {
        _Atomic uint64_t *slot = &sets->published[(first + i) % PUBLISHED_SLOTS];
        uint64_t held = agent_method_id(*slot);
        if (held == (uintptr_t)method || !held)
            return slot;
    }
    return &sets->published[first];
}

static bool write_method(jclass class, jmethodID method, uint64_t versioned)
{
    char *class_signature = NULL;
    char *name = NULL;
    char *signature = NULL;
    char *source_file = NULL;
    jvmtiLineNumberEntry *lines = NULL;
    jint line_count = 0;
    jint modifiers = 0;
    bool written = false;
    _Static_assert(sizeof(*lines) == sizeof(struct agent_line), "published as they are");
    if (!(*jvmti)->GetClassSignature(jvmti, class, &class_signature, NULL) &&
        !(*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL)) {
        (*jvmti)->GetSourceFileName(jvmti, class, &source_file);
        (*jvmti)->GetMethodModifiers(jvmti, method, &modifiers);
        if ((*jvmti)->GetLineNumberTable(jvmti, method, &line_count, &lines) ||
            with_version(method) != versioned)
            line_count = 0;
        struct agent_method_record record = {versioned, (uint32_t)modifiers, session_time_ns()};
        written = RING_WRITE(AGENT_RECORD_METHOD, {&record, sizeof(record)},
                             ring_text(class_signature), ring_text(name), ring_text(signature),
                             ring_text(source_file), {lines, line_count * sizeof(*lines)});
    }
    session_release(class_signature);
    session_release(name);
    session_release(signature);
    session_release(source_file);
    session_release(lines);
    return written;
}

uint64_t methods_publish(JNIEnv *jni, jmethodID method)
{
    uint64_t versioned = method ? with_version(method) : 0;
    jclass class;
    if (!method || *published_slot(method) == versioned ||
        (*jvmti)->GetMethodDeclaringClass(jvmti, method, &class))
        return versioned;
    if (write_method(class, method, versioned)) {
        *published_slot(method) = versioned;
        sets->published_count++;
    }
    (*jni)->DeleteLocalRef(jni, class);
    return versioned;
}

uint64_t methods_want(jmethodID method, bool *has_work)
{
    if (!method)
        return 0;
    /* AsyncGetCallTrace may give garbage. Only an id that was published is known to be readable. */
    uint64_t held = *published_slot(method);
    uint64_t versioned =
        agent_method_id(held) == (uintptr_t)method ? with_version(method) : (uintptr_t)method;
    if (held != versioned) {
        sets->wanted[sets->wanted_count++ % WANTED_SLOTS] = method;
        *has_work = true;
    }
    return versioned;
}

jmethodID methods_take_wanted(void)
{
    jmethodID method = NULL;
    while (!method && sets->taken_count != sets->wanted_count)
        method = atomic_exchange(&sets->wanted[sets->taken_count++ % WANTED_SLOTS], NULL);
    return method;
}

void methods_forget_if_many(void)
{
    /* A collector that walks by itself needs names that no record will mention again. */
    bool keeps_all = session_settings.features & AGENT_ALL_METHODS;
    if (sets->published_count < FORGET_COUNT ||
        (!keeps_all && !ring_write(AGENT_RECORD_METHODS_FORGOTTEN, NULL, 0)))
        return;
    sets->published_count = 0;
    for (size_t i = 0; i < PUBLISHED_SLOTS; i++)
        atomic_store_explicit(&sets->published[i], 0, memory_order_relaxed);
}
