#include "jvmagent/serve.h"

#include "jvmagent/allocations.h"
#include "jvmagent/channel.h"
#include "jvmagent/classes.h"
#include "jvmagent/code.h"
#include "jvmagent/live.h"
#include "jvmagent/methods.h"
#include "jvmagent/monitors.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"
#include "jvmagent/stacks.h"
#include "jvmagent/vm.h"

enum { TICK_MS = 100 };

/* The one environment is kept for good: disposing of it races with callbacks under way. */
static bool get_jvmti(JavaVM *vm)
{
    jvmtiPhase phase = JVMTI_PHASE_PRIMORDIAL;
    do {
        jint result = jvmti ? JNI_OK : (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0);
        if (result != JNI_OK && result != JNI_EDETACHED)
            return false;
        if (jvmti)
            (*jvmti)->GetPhase(jvmti, &phase);
    } while (phase != JVMTI_PHASE_LIVE && channel_wait(10));
    return phase == JVMTI_PHASE_LIVE;
}

static bool start(JavaVM *vm, JNIEnv *jni)
{
    vm_read_layout(jni);
    session_open();
    if (!methods_start())
        return false;
    uint32_t features = session_settings.features;
    bool has_stacks = features & AGENT_STACKS && stacks_prepare();
    if (has_stacks || features & AGENT_CODE_MAP)
        code_start(vm);
    if ((has_stacks || features & AGENT_ALL_METHODS) && classes_start() && has_stacks)
        stacks_start();
    if (features & AGENT_ALLOCATIONS)
        allocations_start();
    if (features & AGENT_MONITORS)
        monitors_start();
    return true;
}

static void stop(JNIEnv *jni)
{
    session_close();
    stacks_stop();
    allocations_stop(jni);
    classes_stop(jni);
    session_free();
}

static void run(JNIEnv *jni)
{
    struct agent_status *status = &channel->status;
    status->jdk_version = (uint32_t)jdk_version;
    status->progress = AGENT_PROGRESS_STARTED;
    classes_list(jni);
    do {
        methods_forget_if_many();
        classes_publish_wanted(jni);
        live_work(jni);
        stacks_check_signal();
        if (code_work() && status->progress == AGENT_PROGRESS_STARTED)
            status->progress = AGENT_PROGRESS_CODE_LISTED;
        if (status->progress != AGENT_PROGRESS_STARTED)
            classes_limit_stranded_ids(jni);
        if (channel->finishing == channel->served && status->progress != AGENT_PROGRESS_FINISHED) {
            live_finish(jni);
            status->open_waits = monitors_count_open_waits(jni);
            status->progress = AGENT_PROGRESS_FINISHED;
        }
    } while (channel_wait(TICK_MS));
}

static void refuse(enum agent_problem problem)
{
    session_report(problem);
    channel->status.progress = AGENT_PROGRESS_REFUSED;
}

/* The thread is a Java thread only while it serves, so that a dormant agent is invisible. */
void serve_collector(JavaVM *vm)
{
    JNIEnv *jni;
    JavaVMAttachArgs arguments = {.version = JNI_VERSION_1_6, .name = (char[]){"asprof-agent"}};
    if ((*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &arguments) != JNI_OK) {
        refuse(AGENT_PROBLEM_NO_MEMORY);
        return;
    }
    void *memory = channel_map(&session_settings);
    if (!memory) {
        refuse(AGENT_PROBLEM_NO_MEMORY);
    } else if (!get_jvmti(vm)) {
        refuse(AGENT_PROBLEM_NO_JVMTI);
    } else {
        ring_start(memory, session_settings.ring_bytes);
        if (start(vm, jni))
            run(jni);
        else
            refuse(AGENT_PROBLEM_NO_MEMORY);
        stop(jni);
    }
    if (memory)
        channel_unmap(memory, &session_settings);
    (*vm)->DetachCurrentThread(vm);
}
