/* embedding LIBJVM CLASS_PATH MODE: a program that runs the workload Split in a JVM of its own.
 *
 *     takes   takes SIGQUIT for itself once the JVM is there, and shuts down on it
 *     waits   leaves the handler alone, but its first thread waits for SIGQUIT with sigwait
 *     polls   its first thread sits in poll, and prints a line if that is interrupted
 *     forks   the same, in a child that it forks once libjvm is mapped, as a daemon does
 *     leaves  its first thread ends */
#include <dlfcn.h>
#include <err.h>
#include <jni.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;

static void shut_down(int number)
{
    _exit(number);
}

static void *run_jvm(void *unused)
{
    jint (*create)(JavaVM **, JNIEnv **, JavaVMInitArgs *) =
        dlsym(dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL), "JNI_CreateJavaVM");
    char class_path[4096];
    snprintf(class_path, sizeof(class_path), "-Djava.class.path=%s", arguments[2]);
    JavaVMInitArgs options = {JNI_VERSION_1_8, 1, &(JavaVMOption){class_path, NULL}, JNI_FALSE};
    JavaVM *vm;
    JNIEnv *jni;
    if (!create || create(&vm, &jni, &options) != JNI_OK)
        errx(1, "no JVM from %s", arguments[1]);
    if (strcmp(arguments[3], "takes") == 0)
        signal(SIGQUIT, shut_down);

    jclass split = (*jni)->FindClass(jni, "Split");
    jobjectArray seconds = (*jni)->NewObjectArray(
        jni, 1, (*jni)->FindClass(jni, "java/lang/String"), (*jni)->NewStringUTF(jni, "600"));
    (*jni)->CallStaticVoidMethod(
        jni, split, (*jni)->GetStaticMethodID(jni, split, "main", "([Ljava/lang/String;)V"),
        seconds);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: embedding LIBJVM CLASS_PATH MODE");
    arguments = argv;
    if (strcmp(argv[3], "forks") == 0 && dlopen(argv[1], RTLD_NOW) && fork() > 0)
        return wait(NULL) < 0;
    pthread_t thread;
    pthread_create(&thread, NULL, run_jvm, NULL);
    if (strcmp(argv[3], "waits") == 0) {
        sigset_t quit;
        sigemptyset(&quit);
        sigaddset(&quit, SIGQUIT);
        pthread_sigmask(SIG_BLOCK, &quit, NULL);
        int number;
        sigwait(&quit, &number);
        shut_down(number);
    }
    if (strcmp(argv[3], "leaves") == 0)
        pthread_exit(NULL);
    poll(NULL, 0, -1);
    puts("interrupted");
    return 1;
}
