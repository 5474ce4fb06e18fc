/* From HotSpot 8 to 25 and the agent, over glibc 2.17 to 2.41. Where versions of glibc differ, all
 * their ways are listed. Left out is what the JVM does as much without us: collecting garbage, or
 * the setpriority that -XX:ThreadPriorityPolicy=1 adds to the start of every thread.
 * tests/e2e/test_agent_calls.py checks the table against strace. */
#include "collector/jvm/guard/agent_calls.h"

#include "collector/jvm/guard/agent_steps.h"
#include "symbolizer/arch/cpu.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    START = AGENT_STEP_START_LISTENER,
    ANSWER = AGENT_STEP_ANSWER_ATTACH,
    LOAD = AGENT_STEP_LOAD,
    SESSION = AGENT_STEP_SESSION,
    SIGNALS = AGENT_STEP_SIGNALS,
    NEW_THREAD = START | LOAD,
    /* Whatever runs the JVM's code or calls malloc. */
    RUNTIME = START | ANSWER | LOAD | SESSION,

    THREAD_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                   CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
};

/* clang-format off */
#define ANY {false, 0}
#define IS(value) {true, (value)}
#define ROW(name, steps, harmless_errno, number, ...) \
    {name, steps, harmless_errno, {CPU_SECCOMP_ARCH, number, {__VA_ARGS__}}}
#define NEEDS(steps, name, ...) ROW(#name, steps, 0, SYS_##name, __VA_ARGS__)
#define TRIES(steps, name, ...) ROW(#name, steps, AGENT_CALL_ANY_ERRNO, SYS_##name, __VA_ARGS__)
/* For a `name` that is a macro. */
#define NEEDS_OWN(steps, name, ...) NEEDS(steps, name, __VA_ARGS__)
#define AFTER_PATH(value) [CPU_ARGUMENT_AFTER_PATH] = IS(value)
/* clang-format on */

const struct agent_call agent_calls[] = {
    /* SIGQUIT, the search for the .attach_pid file, and the listener's socket. */
    NEEDS(START | SIGNALS, rt_sigreturn, ANY),
    NEEDS_OWN(START | LOAD, CPU_CALL_STAT, ANY),
    NEEDS(START, socket, IS(AF_UNIX), IS(SOCK_STREAM), IS(0)),
    NEEDS(START, bind, ANY),
    NEEDS(START, listen, ANY),
    NEEDS_OWN(START, CPU_CALL_UNLINK, ANY),
    NEEDS_OWN(START, CPU_CALL_CHMOD, AFTER_PATH(0600)),
    NEEDS_OWN(START, CPU_CALL_CHOWN, ANY),
    NEEDS_OWN(START, CPU_CALL_RENAME, ANY),

    /* One command. */
    NEEDS(START | ANSWER, accept, ANY),
    NEEDS(ANSWER, getsockopt, ANY, IS(SOL_SOCKET), IS(SO_PEERCRED)),
    NEEDS(START | ANSWER, geteuid, ANY),
    NEEDS(START | ANSWER, getegid, ANY),
    TRIES(START | ANSWER, shutdown, ANY, IS(SHUT_RDWR)),

    /* A thread. glibc tries clone only if clone3 gives ENOSYS. It aborts if rseq fails in a new
     * thread after it worked in the parent, as under a filter that came later. */
    ROW("clone3", NEW_THREAD, ENOSYS, SYS_clone3, ANY),
    NEEDS(NEW_THREAD, clone, IS(THREAD_FLAGS)),
    NEEDS(NEW_THREAD, rseq, ANY),
    TRIES(NEW_THREAD, set_robust_list, ANY),
    TRIES(NEW_THREAD, prctl, IS(PR_SET_NAME)),
    NEEDS(NEW_THREAD, exit, ANY),

    /* dlopen, and the agent's files. */
    NEEDS(LOAD, mmap, ANY, ANY, IS(PROT_READ | PROT_EXEC)),
    TRIES(LOAD, getcwd, ANY),
    NEEDS(LOAD, memfd_create, ANY, IS(MFD_CLOEXEC | MFD_ALLOW_SEALING)),
    NEEDS(LOAD, fcntl, ANY, IS(F_DUPFD_CLOEXEC)),
    NEEDS(LOAD, fcntl, ANY, IS(F_ADD_SEALS)),
    NEEDS(LOAD, fcntl, ANY, IS(F_SETLK)),
    NEEDS(LOAD, getrlimit, IS(RLIMIT_FSIZE)),
    NEEDS(LOAD, prlimit64, IS(0), IS(RLIMIT_FSIZE), IS(0)),
    NEEDS(LOAD | SESSION, madvise, ANY, ANY, IS(MADV_DONTFORK)),
    NEEDS(LOAD | SESSION, futex, ANY, IS(FUTEX_WAIT)),
    /* The kernel's own way to resume a wait after the JVM was stopped. */
    TRIES(LOAD | SESSION, restart_syscall, ANY),

    /* A recording. */
    NEEDS(SESSION, fcntl, ANY, IS(F_GETLK)),
    NEEDS(SESSION, madvise, ANY, ANY, IS(MADV_REMOVE)),
    NEEDS_OWN(SESSION, CPU_CALL_POLL, ANY),
    NEEDS(SIGNALS, futex, ANY, IS(FUTEX_WAKE)),
    NEEDS(SESSION, rt_sigaction, IS(SIGURG)),
    NEEDS(SESSION, rt_sigaction, IS(SIGWINCH)),
    NEEDS(SESSION, clock_gettime, IS(CLOCK_THREAD_CPUTIME_ID)),

    /* A thread that becomes a Java thread. */
    NEEDS(RUNTIME | SIGNALS, gettid, ANY),
    NEEDS(RUNTIME, getpid, ANY),
    NEEDS(RUNTIME, sched_getaffinity, ANY),
    NEEDS(RUNTIME, rt_sigprocmask, ANY),

    /* Memory. */
    NEEDS(RUNTIME, mmap, ANY, ANY, IS(PROT_NONE)),
    NEEDS(RUNTIME, mmap, ANY, ANY, IS(PROT_READ)),
    NEEDS(RUNTIME, mmap, ANY, ANY, IS(PROT_READ | PROT_WRITE)),
    NEEDS(RUNTIME, mprotect, ANY, ANY, IS(PROT_NONE)),
    NEEDS(RUNTIME, mprotect, ANY, ANY, IS(PROT_READ)),
    NEEDS(RUNTIME, mprotect, ANY, ANY, IS(PROT_READ | PROT_WRITE)),
    NEEDS(RUNTIME, munmap, ANY),
    NEEDS(RUNTIME, brk, ANY),
    TRIES(RUNTIME, mremap, ANY, ANY, ANY, IS(MREMAP_MAYMOVE)),
    TRIES(RUNTIME, madvise, ANY, ANY, IS(MADV_DONTNEED)),

    /* Files, which dlopen, malloc and strerror read. Making a Thread object can load a class. */
    NEEDS_OWN(RUNTIME, CPU_CALL_OPEN, AFTER_PATH(O_RDONLY)),
    NEEDS_OWN(RUNTIME, CPU_CALL_OPEN, AFTER_PATH(O_RDONLY | O_CLOEXEC)),
    NEEDS(RUNTIME, openat, ANY, ANY, IS(O_RDONLY)),
    NEEDS(RUNTIME, openat, ANY, ANY, IS(O_RDONLY | O_CLOEXEC)),
    NEEDS(RUNTIME, fstat, ANY),
    NEEDS(RUNTIME, newfstatat, ANY),
    NEEDS(RUNTIME, read, ANY),
    NEEDS(RUNTIME, pread64, ANY),
    NEEDS(RUNTIME, lseek, ANY),
    NEEDS(RUNTIME, write, ANY),
    NEEDS(RUNTIME, close, ANY),

    /* Locks. Condition variables used WAKE_OP and CMP_REQUEUE before glibc 2.25. */
    NEEDS(RUNTIME, futex, ANY, IS(FUTEX_WAIT_PRIVATE)),
    NEEDS(RUNTIME, futex, ANY, IS(FUTEX_WAKE_PRIVATE)),
    NEEDS(RUNTIME, futex, ANY, IS(FUTEX_WAIT_BITSET_PRIVATE)),
    NEEDS(RUNTIME, futex, ANY, IS(FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME)),
    NEEDS(RUNTIME, futex, ANY, IS(FUTEX_WAKE_OP_PRIVATE)),
    NEEDS(RUNTIME, futex, ANY, IS(FUTEX_CMP_REQUEUE_PRIVATE)),
    TRIES(RUNTIME, sched_yield, ANY),
    TRIES(RUNTIME, nanosleep, ANY),
    TRIES(RUNTIME, clock_nanosleep, IS(CLOCK_REALTIME)),

    /* These reach the kernel if the vDSO cannot read the machine's clock. */
    NEEDS(RUNTIME | SIGNALS, clock_gettime, IS(CLOCK_MONOTONIC)),
    NEEDS(RUNTIME, clock_gettime, IS(CLOCK_REALTIME)),
    NEEDS(RUNTIME, gettimeofday, ANY),
};

const size_t agent_call_count = ARRAY_COUNT(agent_calls);
