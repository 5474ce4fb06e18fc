/* The library that `record` preloads into a command. protocol.h has its contract.
 *
 * Options such as JAVA_TOOL_OPTIONS make a JVM print a line, and -agentpath ends one that cannot
 * take an agent. This library instead stands in for the one function by which a launcher or a class
 * loader first asks the JVM for a class. It does nothing in other programs, and until the collector
 * has answered it makes only such system calls as the JVM has made by then. */
#include "jvmagent/protocol.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <jvmti.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* A program that is no JVM may lack any of these: before glibc 2.34 the first three, and all of
 * them if it has no libc, as Go's programs do. */
#pragma weak dladdr
#pragma weak dlopen
#pragma weak dlsym
#pragma weak close
#pragma weak fcntl
#pragma weak getenv
#pragma weak getpid
#pragma weak mmap
#pragma weak munmap
#pragma weak nanosleep
#pragma weak open
#pragma weak setenv
#pragma weak snprintf
#pragma weak strchr
#pragma weak strrchr
#pragma weak unsetenv

#define HOOKED_FUNCTION "JVM_FindClassFromBootLoader"

enum { GATE_BYTES = LAUNCH_GATE_WORDS * sizeof(uint64_t), WAIT_LIMIT_MS = 5000 };

typedef jclass JNICALL class_finder(JNIEnv *jni, const char *name);
JNIEXPORT class_finder JVM_FindClassFromBootLoader;

/* A thread sets STAGE_PASSING while it does a stage's work, so the others do not wait. */
static _Atomic enum stage { STAGE_PASSING, STAGE_ASKING, STAGE_LOADING } stage;
static char gate_path[PATH_MAX];
static const _Atomic uint64_t *gate;

static __attribute__((constructor)) void read_environment(void)
{
    const char *path = getenv ? getenv(LAUNCH_VARIABLE) : NULL;
    if (!path || !strchr(path, '/'))
        return;
    snprintf(gate_path, sizeof(gate_path), "%s", path);
    stage = STAGE_ASKING;
    if (!getenv(LAUNCH_ALONE_VARIABLE))
        return;
    const char *others = strchr(getenv("LD_PRELOAD") ?: "", ':');
    if (others)
        setenv("LD_PRELOAD", others + 1, 1);
    else
        unsetenv("LD_PRELOAD");
    unsetenv(LAUNCH_VARIABLE);
    unsetenv(LAUNCH_ALONE_VARIABLE);
}

static enum launch_answer read_answer(void)
{
    uint32_t pid = (uint32_t)getpid();
    for (size_t i = 0; i < LAUNCH_GATE_WORDS; i++) {
        uint64_t word = gate[i];
        uint64_t ticket = word & ~(uint64_t)LAUNCH_ANSWER_MASK;
        if (ticket == launch_gate_ticket((uintptr_t)gate, pid) ||
            ticket == launch_gate_ticket(0, pid))
            return word & LAUNCH_ANSWER_MASK;
    }
    return LAUNCH_NO_ANSWER;
}

static bool is_attended(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Waits for an answer other than `known`. A collector that is gone or stuck holds nobody up. */
static enum launch_answer await_answer(enum launch_answer known)
{
    int fd = open(gate_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return LAUNCH_GO_ON;
    if (!gate && is_attended(fd)) {
        void *words = mmap(NULL, GATE_BYTES, PROT_READ, MAP_SHARED, fd, 0);
        gate = words == MAP_FAILED ? NULL : words;
    }
    enum launch_answer answer = known;
    for (int waited_ms = 0; gate && waited_ms < WAIT_LIMIT_MS && is_attended(fd); waited_ms++) {
        answer = read_answer();
        if (answer != known)
            break;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    close(fd);
    return answer == known ? LAUNCH_GO_ON : answer;
}

/* Returns false if the JVM is not yet ready for an agent. */
static bool load_agent(JavaVM *vm)
{
    jvmtiEnv *jvmti;
    jint result = (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0);
    if (result != JNI_OK)
        return result != JNI_EDETACHED;
    (*jvmti)->DisposeEnvironment(jvmti);

    char path[PATH_MAX + sizeof(LAUNCH_AGENT)];
    snprintf(path, sizeof(path), "%.*s/" LAUNCH_AGENT, (int)(strrchr(gate_path, '/') - gate_path),
             gate_path);
    void *agent = dlopen(path, RTLD_NOW);
    jint (*attach)(JavaVM *, char *, void *) = agent ? dlsym(agent, "Agent_OnAttach") : NULL;
    if (attach && attach(vm, NULL, NULL) == JNI_OK) {
        await_answer(LAUNCH_LOAD);
        attach(vm, NULL, NULL);
    }
    return true;
}

static __attribute__((noinline)) void visit_gate(JNIEnv *jni)
{
    enum stage reached = atomic_exchange(&stage, STAGE_PASSING);
    if (reached == STAGE_PASSING)
        return;
    JavaVM *vm;
    bool loads = reached == STAGE_LOADING || await_answer(LAUNCH_NO_ANSWER) == LAUNCH_LOAD;
    if (loads && (*jni)->GetJavaVM(jni, &vm) == JNI_OK && !load_agent(vm))
        stage = STAGE_LOADING;
    else if (gate)
        munmap((void *)gate, GATE_BYTES);
}

/* A program that embeds a JVM may keep libjvm's symbols to itself. */
static __attribute__((noinline)) class_finder *find_original(JNIEnv *jni)
{
    JavaVM *vm;
    Dl_info place;
    class_finder *original = dlsym(RTLD_NEXT, HOOKED_FUNCTION);
    if (!original && (*jni)->GetJavaVM(jni, &vm) == JNI_OK && dladdr((void *)(*vm)->GetEnv, &place))
        original = dlsym(dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD), HOOKED_FUNCTION);
    return original;
}

JNIEXPORT jclass JNICALL JVM_FindClassFromBootLoader(JNIEnv *jni, const char *name)
{
    static class_finder *_Atomic original;
    if (!original)
        original = find_original(jni);
    if (stage != STAGE_PASSING)
        visit_gate(jni);
    return original(jni, name);
}
