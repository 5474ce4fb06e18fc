#include "jvmagent/session.h"

#include "jvmagent/channel.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPARE_REFERENCES = 32, EVENT_COUNT = sizeof(jvmtiEventCallbacks) / sizeof(void *) };

jvmtiEnv *jvmti;
int jdk_version;
struct agent_settings session_settings;

static atomic_bool is_open;
static atomic_uint visitors;
static _Atomic uint64_t random_state;
/* In the order of the events' numbers, as jvmtiEventCallbacks is. */
static void *callbacks[EVENT_COUNT];
/* The head of each piece of `session_map`. */
static struct mapping {
    struct mapping *next;
    size_t bytes;
} * mappings;

void session_open(void)
{
    jint version = 0;
    (*jvmti)->GetVersionNumber(jvmti, &version);
    int major = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
    jdk_version = major == 1 ? 8 : major;
    random_state = session_time_ns();
    is_open = true;
}

void session_close(void)
{
    is_open = false;
    for (int i = 0; i < EVENT_COUNT; i++)
        session_ignore(JVMTI_MIN_EVENT_TYPE_VAL + i);
    while (visitors)
        poll(NULL, 0, 1);
}

void session_free(void)
{
    for (struct mapping *mapping; (mapping = mappings); munmap(mapping, mapping->bytes))
        mappings = mapping->next;
    jvmtiCapabilities held;
    if (!(*jvmti)->GetCapabilities(jvmti, &held))
        (*jvmti)->RelinquishCapabilities(jvmti, &held);
}

void session_abandon(void)
{
    is_open = false;
}

bool session_enter(void)
{
    visitors++;
    if (is_open)
        return true;
    visitors--;
    return false;
}

void session_leave(void)
{
    visitors--;
}

void session_report(enum agent_problem problem)
{
    channel->status.problems |= 1U << problem;
}

uint64_t session_time_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec + session_settings.clock_offset_ns;
}

uint32_t session_current_tid(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

/* The generator is SplitMix64. */
bool session_happens(double chance)
{
    uint64_t bits = atomic_fetch_add(&random_state, UINT64_C(0x9e3779b97f4a7c15));
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)(bits >> 11) * 0x1p-53 < chance;
}

void *session_map(size_t bytes)
{
    bytes += sizeof(struct mapping);
    struct mapping *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) {
        session_report(AGENT_PROBLEM_NO_MEMORY);
        return NULL;
    }
    *mapping = (struct mapping){mappings, bytes};
    mappings = mapping;
    return mapping + 1;
}

bool session_listen(jvmtiEvent event, void *callback)
{
    callbacks[event - JVMTI_MIN_EVENT_TYPE_VAL] = callback;
    return !(*jvmti)->SetEventCallbacks(jvmti, (jvmtiEventCallbacks *)callbacks,
                                        sizeof(callbacks)) &&
           !(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, event, NULL);
}

void session_ignore(jvmtiEvent event)
{
    if (callbacks[event - JVMTI_MIN_EVENT_TYPE_VAL])
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_DISABLE, event, NULL);
    callbacks[event - JVMTI_MIN_EVENT_TYPE_VAL] = NULL;
}

void session_release(void *memory)
{
    if (memory)
        (*jvmti)->Deallocate(jvmti, memory);
}

void session_expect_references(JNIEnv *jni, jint count)
{
    if ((*jni)->EnsureLocalCapacity(jni, count + SPARE_REFERENCES) != JNI_OK)
        (*jni)->ExceptionClear(jni);
}
