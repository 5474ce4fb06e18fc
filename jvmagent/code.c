#include "jvmagent/code.h"

#include "jvmagent/methods.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"
#include "jvmagent/stacks.h"

#include <jvmticmlr.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum { SCOPE_LIMIT = 32768 };

static JavaVM *java_vm;
/* The agent's own, which alone may wait for the collector. */
static pthread_t listing_thread;
static bool lists_methods;
static atomic_bool needs_listing;

/* Without it only the stubs are followed, which the handler must know. */
static bool wants_map(void)
{
    return session_settings.features & AGENT_CODE_MAP;
}

static void write_code(enum agent_record_kind kind, const void *address, jint size,
                       jmethodID method, struct ring_part rest)
{
    struct agent_code_record record = {session_time_ns(), (uintptr_t)address, (uint64_t)size,
                                       (uintptr_t)method};
    if (wants_map() && !RING_WRITE(kind, {&record, sizeof(record)}, rest)) {
        ring_count_loss(AGENT_LOSS_CODE, 0);
        needs_listing = true;
    }
}

/* JVMTI lists a point's frames leaf first. The leaf never counts, as it marks the point. */
static jint count_shared_frames(const PCStackInfo *point, const PCStackInfo *before)
{
    jint shared = 0;
    for (jint i = point->numstackframes - 1, j = before->numstackframes - 1;
         i > 0 && j >= 0 && point->methods[i] == before->methods[j] &&
         point->bcis[i] == before->bcis[j];
         i--, j--)
        shared++;
    return shared;
}

/* Also publishes their methods. Returns their count, or 0 if they are too many. */
static size_t list_scopes(JNIEnv *jni, const jvmtiCompiledMethodLoadInlineRecord *inlining,
                          const char *code, struct agent_scope *scopes)
{
    size_t count = 0;
    for (jint i = 0; i < inlining->numpcs; i++) {
        const PCStackInfo *point = &inlining->pcinfo[i];
        jint depth = i ? count_shared_frames(point, point - 1) : 0;
        for (jint frame = point->numstackframes - 1 - depth; frame >= 0; frame--, depth++) {
            if (count == SCOPE_LIMIT)
                return 0;
            scopes[count++] = (struct agent_scope){methods_publish(jni, point->methods[frame]),
                                                   (uint32_t)((const char *)point->pc - code),
                                                   MAX(point->bcis[frame], 0), depth};
        }
    }
    return count;
}

/* The JVM keeps the code, and so the classes of all its methods, until this returns. */
static void publish_compiled(JNIEnv *jni, jmethodID method, const void *address, jint size,
                             const jvmtiCompiledMethodLoadRecordHeader *details)
{
    if (pthread_equal(pthread_self(), listing_thread))
        ring_wait_for_room();
    methods_publish(jni, method);
    while (details && details->kind != JVMTI_CMLR_INLINE_INFO)
        details = details->next;
    struct agent_scope *scopes = details ? malloc(SCOPE_LIMIT * sizeof(*scopes)) : NULL;
    size_t count = scopes ? list_scopes(jni, (const void *)details, address, scopes) : 0;
    write_code(AGENT_RECORD_COMPILED, address, size, method,
               (struct ring_part){scopes, count * sizeof(*scopes)});
    free(scopes);
}

static void JNICALL on_compiled(jvmtiEnv *env, jmethodID method, jint size, const void *address,
                                jint map_length, const jvmtiAddrLocationMap *map,
                                const void *details)
{
    (void)env, (void)map_length, (void)map;
    if (!session_enter())
        return;
    stacks_note_code(address, (size_t)size, CODE_COMPILED);
    JNIEnv *jni;
    if ((*java_vm)->GetEnv(java_vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK)
        publish_compiled(jni, method, address, size, details);
    session_leave();
}

static void JNICALL on_unloaded(jvmtiEnv *env, jmethodID method, const void *address)
{
    (void)env;
    if (!session_enter())
        return;
    write_code(AGENT_RECORD_UNLOADED, address, 0, method, (struct ring_part){0});
    session_leave();
}

static void JNICALL on_stub(jvmtiEnv *env, const char *name, const void *address, jint size)
{
    (void)env;
    if (!session_enter())
        return;
    bool is_interpreter = name && strcmp(name, "Interpreter") == 0;
    stacks_note_code(address, (size_t)size, is_interpreter ? CODE_INTERPRETER : CODE_STUB);
    write_code(AGENT_RECORD_STUB, address, size, NULL, ring_text(name));
    session_leave();
}

/* CompiledMethodLoad crashes builds without the fixes for JDK-8173361 and JDK-8305165. Even with
 * them a class can be unloaded under a queued event, so nothing but the map is worth listening. */
static bool method_events_are_safe(void)
{
    char *version = NULL;
    (*jvmti)->GetSystemProperty(jvmti, "java.vm.version", &version);
    /* The VM of 8u382 calls itself `25.382`. */
    const char *least = jdk_version == 8 ? "25.382" : jdk_version == 11 ? "11.0.10" : NULL;
    bool safe = jdk_version >= 15 || (least && version && strverscmp(version, least) >= 0);
    session_release(version);
    return safe;
}

void code_start(JavaVM *vm)
{
    const jvmtiCapabilities wanted = {.can_generate_compiled_method_load_events = 1};
    java_vm = vm;
    listing_thread = pthread_self();
    session_listen(JVMTI_EVENT_DYNAMIC_CODE_GENERATED, on_stub);
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    lists_methods = wants_map() && method_events_are_safe() &&
                    !(*jvmti)->AddCapabilities(jvmti, &wanted) &&
                    session_listen(JVMTI_EVENT_COMPILED_METHOD_UNLOAD, on_unloaded) &&
                    session_listen(JVMTI_EVENT_COMPILED_METHOD_LOAD, on_compiled);
    if (!lists_methods && wants_map())
        session_report(AGENT_PROBLEM_UNSAFE_CODE_MAP);
    needs_listing = true;
}

bool code_work(void)
{
    if (!lists_methods)
        return true;
    if (needs_listing && ring_thinning() == 1) {
        needs_listing = false;
        (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    }
    return !needs_listing;
}
