/* The agent's entry points. Loading it starts one native thread, which waits for a collector. */
#include "jvmagent/allocations.h"
#include "jvmagent/channel.h"
#include "jvmagent/serve.h"
#include "jvmagent/session.h"
#include "jvmagent/vm.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 20, JNI_VERSION_OF_21 = 21 << 16 };

static JavaVM *java_vm;
static bool is_loaded;
/* Whether a native thread may attach itself to the JVM. */
static atomic_bool vm_started;
static bool has_options;

/* From JDK 21 on, asking for JVMTI slows virtual threads for good, so a dormant agent must not.
 * There, JNI lists a JVM only once it has started (JDK-8308341). */
static bool jni_tells_of_start(void)
{
    jint (*get_defaults)(void *) = vm_find_symbol("JNI_GetDefaultJavaVMInitArgs");
    JavaVMInitArgs arguments = {.version = JNI_VERSION_OF_21};
    return get_defaults && get_defaults(&arguments) == JNI_OK;
}

static bool has_started(void)
{
    if (vm_started || !jni_tells_of_start())
        return vm_started;
    jint (*list_vms)(JavaVM **, jsize, jsize *) = vm_find_symbol("JNI_GetCreatedJavaVMs");
    JavaVM *vm;
    jsize count = 0;
    return list_vms && list_vms(&vm, 1, &count) == JNI_OK && count > 0;
}

/* On the agent's own thread, which blocks all signals: so a closed pipe cannot end the JVM with
 * SIGPIPE, nor a full one hold it up. */
static void warn_of_options(void)
{
    static const char text[] = "asprof-sys: the agent takes no options and ignores those of "
                               "-agentpath. It records nothing "
                               "by itself; run 'asprof-sys record -p PID'\n";
    ssize_t written = write(STDERR_FILENO, text, sizeof(text) - 1);
    (void)written;
}

static void *serve_collectors(void *unused)
{
    prctl(PR_SET_NAME, "asprof-agent");
    if (has_options)
        warn_of_options();
    for (;;) {
        channel_accept(&session_settings);
        bool started;
        while (!(started = has_started()) && channel_wait(10))
            continue;
        if (started)
            serve_collector(java_vm);
    }
    return unused;
}

static bool start_thread(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* The application's signals are not for this thread. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int result = pthread_create(&thread, &attributes, serve_collectors, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return result == 0;
}

static jint load(JavaVM *vm)
{
    if (is_loaded)
        return JNI_OK;
    java_vm = vm;
    is_loaded =
        channel_open() && pthread_atfork(NULL, NULL, session_abandon) == 0 && start_thread();
    if (!is_loaded)
        channel_close();
    return is_loaded ? JNI_OK : JNI_ERR;
}

static void JNICALL on_vm_init(jvmtiEnv *env, JNIEnv *jni, jthread thread)
{
    (void)env, (void)jni, (void)thread;
    vm_started = true;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    has_options |= options && *options;
    jvmtiEnv *env;
    vm_open(vm);
    if (!jni_tells_of_start() && (*vm)->GetEnv(vm, (void **)&env, JVMTI_VERSION_1_0) == JNI_OK) {
        const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init};
        (*env)->SetEventCallbacks(env, &callbacks, sizeof(callbacks));
        (*env)->SetEventNotificationMode(env, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
    }
    /* An error would end the JVM, which can run well enough unprofiled. */
    load(vm);
    return JNI_OK;
}

/* The launch library calls this again, on the main thread, once a session has begun. */
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    if (options && *options)
        return JNI_EINVAL;
    vm_open(vm);
    vm_started = true;
    allocations_include_caller(vm);
    return load(vm);
}
