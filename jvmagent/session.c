#include "jvmagent/session.h"

#include "jvmagent/allocations.h"
#include "jvmagent/channel.h"
#include "jvmagent/classes.h"
#include "jvmagent/code.h"
#include "jvmagent/live.h"
#include "jvmagent/methods.h"
#include "jvmagent/monitors.h"
#include "jvmagent/ring.h"
#include "jvmagent/stacks.h"
#include "jvmagent/threads.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    TICK_MS = 100,
    SPARE_REFERENCES = 32,
    EVENT_COUNT = sizeof(jvmtiEventCallbacks) / sizeof(void *),
};

jvmtiEnv *jvmti;
struct agent_settings session_settings;

static atomic_bool is_open;
static atomic_uint visitors;
static atomic_uint problems;
static pthread_t own_thread;
/* An application that has closed the connection is taken to have closed `wake_fd` too. */
static int own_connection = -1;
static int wake_fd = -1;
/* In the order of the events' numbers, as jvmtiEventCallbacks is. */
static void *callbacks[EVENT_COUNT];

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

void session_abandon(void)
{
    is_open = false;
}

bool session_is_own_thread(void)
{
    return pthread_equal(pthread_self(), own_thread);
}

void session_wake(void)
{
    if (channel_is_ours(own_connection))
        eventfd_write(wake_fd, 1);
}

void session_report(enum agent_problem problem)
{
    problems |= 1U << problem;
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

int session_feature_version(void)
{
    jint version = 0;
    (*jvmti)->GetVersionNumber(jvmti, &version);
    int major = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
    return major == 1 ? 8 : major;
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

/* The one environment is kept for good: disposing of it races with callbacks under way. */
static bool get_jvmti(JavaVM *vm, int connection)
{
    jvmtiPhase phase = JVMTI_PHASE_PRIMORDIAL;
    do {
        jint result = jvmti ? JNI_OK : (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0);
        if (result != JNI_OK && result != JNI_EDETACHED)
            return false;
        if (jvmti)
            (*jvmti)->GetPhase(jvmti, &phase);
    } while (phase != JVMTI_PHASE_LIVE && !channel_closes_within(connection, 10));
    return phase == JVMTI_PHASE_LIVE;
}

static bool start(JavaVM *vm, JNIEnv *jni)
{
    const jvmtiCapabilities names = {.can_get_line_numbers = 1, .can_get_source_file_name = 1};
    (*jvmti)->AddCapabilities(jvmti, &names);
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0 || !methods_start())
        return false;
    is_open = true;

    uint32_t features = session_settings.features;
    bool want_stacks = features & AGENT_STACKS && stacks_prepare(jni);
    threads_start(jni);
    if (want_stacks || features & AGENT_CODE_MAP)
        code_start(vm);
    if (want_stacks) {
        classes_start(jni);
        stacks_start();
    }
    if (features & AGENT_ALLOCATIONS)
        allocations_start(jni);
    if (features & AGENT_MONITORS)
        monitors_start();
    return true;
}

static void stop(JNIEnv *jni)
{
    is_open = false;
    for (int i = 0; i < EVENT_COUNT; i++)
        session_ignore(JVMTI_MIN_EVENT_TYPE_VAL + i);
    while (visitors)
        poll(NULL, 0, 1);
    stacks_stop();
    allocations_stop(jni);
    classes_stop(jni);
    methods_stop();
    jvmtiCapabilities held;
    if (!(*jvmti)->GetCapabilities(jvmti, &held))
        (*jvmti)->RelinquishCapabilities(jvmti, &held);
    if (wake_fd >= 0 && channel_is_ours(own_connection))
        close(wake_fd);
    wake_fd = -1;
}

/* Does what is due. Returns true if more is waiting. */
static bool work(JNIEnv *jni, struct agent_status *status)
{
    bool classes_left = classes_work(jni);
    methods_publish_wanted(jni);
    threads_work(jni);
    monitors_work();
    live_work(jni);
    if (!classes_left && code_work() && status->progress == AGENT_PROGRESS_STARTED)
        status->progress = AGENT_PROGRESS_CODE_LISTED;
    if (status->progress != AGENT_PROGRESS_STARTED)
        classes_limit_stranded_ids();
    return classes_left;
}

static void run(JNIEnv *jni, int connection, int listener)
{
    struct agent_status status = {.progress = AGENT_PROGRESS_STARTED};
    struct agent_status sent = {0};
    for (bool busy = true; channel_is_ours(connection); busy = work(jni, &status)) {
        status.signal = (uint32_t)stacks_signal();
        status.problems = problems;
        if (memcmp(&status, &sent, sizeof(sent)) != 0 && channel_send(connection, &status))
            sent = status;

        struct pollfd waits[] = {
            {connection, POLLIN, 0}, {listener, POLLIN, 0}, {wake_fd, POLLIN, 0}};
        poll(waits, 3, busy ? 0 : TICK_MS);
        if (!channel_is_ours(connection))
            return;
        if (waits[0].revents) {
            if (!channel_receive_request(connection))
                return;
            live_finish(jni);
            status.open_waits = monitors_count_open_waits(jni);
            status.progress = AGENT_PROGRESS_FINISHED;
        } else if (waits[1].revents && !channel_turn_away(listener)) {
            listener = -1;
        }
        eventfd_t wakes;
        if (waits[2].revents)
            eventfd_read(wake_fd, &wakes);
    }
}

/* The thread is a Java thread only while it serves, so that a dormant agent is invisible. */
static void serve_attached(JavaVM *vm, int connection, int listener)
{
    JNIEnv *jni;
    JavaVMAttachArgs arguments = {.version = JNI_VERSION_1_6, .name = (char[]){"asprof-agent"}};
    if ((*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &arguments) != JNI_OK) {
        channel_refuse(connection, AGENT_PROBLEM_NO_MEMORY);
        return;
    }
    if (get_jvmti(vm, connection)) {
        if (start(vm, jni))
            run(jni, connection, listener);
        else
            channel_refuse(connection, AGENT_PROBLEM_NO_MEMORY);
        stop(jni);
    } else {
        channel_refuse(connection, AGENT_PROBLEM_NO_JVMTI);
    }
    (*vm)->DetachCurrentThread(vm);
}

void session_serve(JavaVM *vm, int connection, int listener)
{
    int memory_fd = channel_receive_settings(connection, &session_settings);
    if (memory_fd < 0)
        return;
    bool mapped = ring_map(memory_fd, session_settings.ring_bytes);
    close(memory_fd);
    if (!mapped) {
        channel_refuse(connection, AGENT_PROBLEM_NO_MEMORY);
        return;
    }
    own_thread = pthread_self();
    own_connection = connection;
    problems = 0;
    serve_attached(vm, connection, listener);
    ring_unmap();
}
