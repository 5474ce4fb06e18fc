/* The agent's entry points. Loading it starts one native thread, which waits for a collector. */
#include "jvmagent/channel.h"
#include "jvmagent/session.h"
#include "jvmagent/vm.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 20, JNI_VERSION_OF_21 = 21 << 16 };

static JavaVM *java_vm;
static int listener = -1;
/* Whether a native thread may attach itself to the JVM. */
static atomic_bool vm_started;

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
    if (!jni_tells_of_start())
        return vm_started;
    jint (*list_vms)(JavaVM **, jsize, jsize *) = vm_find_symbol("JNI_GetCreatedJavaVMs");
    JavaVM *vm;
    jsize count = 0;
    return list_vms && list_vms(&vm, 1, &count) == JNI_OK && count > 0;
}

static void *serve_collectors(void *unused)
{
    prctl(PR_SET_NAME, "asprof-agent");
    for (int connection; (connection = channel_accept(listener)) >= 0;) {
        bool started;
        while (!(started = has_started()) && !channel_closes_within(connection, 10))
            continue;
        if (started)
            session_serve(java_vm, connection, listener);
        if (channel_is_ours(connection))
            close(connection);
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
    if (listener >= 0)
        return JNI_OK;
    java_vm = vm;
    listener = channel_listen();
    if (listener < 0)
        return JNI_ERR;
    if (pthread_atfork(NULL, NULL, session_abandon) == 0 && start_thread())
        return JNI_OK;
    close(listener);
    listener = -1;
    return JNI_ERR;
}

static void JNICALL on_vm_init(jvmtiEnv *env, JNIEnv *jni, jthread thread)
{
    (void)env, (void)jni, (void)thread;
    vm_started = true;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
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

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
    vm_open(vm);
    vm_started = true;
    return load(vm);
}
