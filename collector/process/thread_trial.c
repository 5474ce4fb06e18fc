#include "collector/process/thread_trial.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 16 << 10, MOST_CGROUP_TRIAL_THREADS = 256 };

struct trial {
    /* How many the child starts, besides itself. */
    uint64_t task_count;
    /* 0 to stay the caller's user, with the caller's limit. */
    uint64_t limit;
    uid_t uid;
    int namespace_fd;
};

/* Only the real user changes, which is the one that the limit counts. So that user cannot read the
 * child's copy of our memory. The calls are raw, as glibc's would wait for our other threads. */
static int take_limit(const struct trial *trial)
{
    struct rlimit limit = {trial->limit, trial->limit};
    if (setrlimit(RLIMIT_NPROC, &limit)) {
        /* A lower limit proves no less. */
        getrlimit(RLIMIT_NPROC, &limit);
        limit.rlim_cur = MIN(limit.rlim_max, trial->limit);
        if (setrlimit(RLIMIT_NPROC, &limit))
            return errno;
    }
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_DUMPABLE, 0) || syscall(SYS_setresuid, trial->uid, -1, -1) ||
        (trial->namespace_fd >= 0 && setns(trial->namespace_fd, CLONE_NEWUSER)) ||
        prctl(PR_SET_DUMPABLE, 0) || syscall(SYS_capset, &header, none))
        return errno;
    return 0;
}

__attribute__((no_sanitize("address"))) static int end_at_once(void *unused)
{
    (void)unused;
    return 0;
}

/* Returns an errno. A task counts against every limit until it is reaped. */
static int run_child(const struct trial *trial)
{
    _Alignas(16) char stack[STACK_BYTES];
    int code = trial->limit ? take_limit(trial) : 0;
    for (uint64_t i = 0; !code && i < trial->task_count; i++) {
        if (clone(end_at_once, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES, NULL) <
            0)
            code = errno;
    }
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    return code;
}

static int run(const struct trial *trial)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* A fork whose end sends no SIGCHLD, and which no other wait can reap. It shares our
     * descriptors, since closing a copy of one can wait for a file system. */
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (child == 0)
        syscall(SYS_exit_group, run_child(trial));
    int status = 0;
    int result = child < 0 || waitpid(child, &status, __WALL | WUNTRACED) < 0 ? -errno : 0;
    /* The user whose id it took can stop it. */
    if (!result && WIFSTOPPED(status)) {
        kill(child, SIGKILL);
        waitpid(child, NULL, __WALL);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result ?: WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

int thread_trial_for_user(uid_t uid, int namespace_fd, uint64_t limit, uint64_t wanted)
{
    if (wanted >= limit)
        return -EAGAIN;
    /* The child and its one task stand for two of those wanted. */
    return run(&(struct trial){1, limit - wanted + 2, uid, namespace_fd});
}

int thread_trial_in_cgroup(uint64_t wanted)
{
    if (wanted > MOST_CGROUP_TRIAL_THREADS)
        return -E2BIG;
    return wanted ? run(&(struct trial){.task_count = wanted - 1}) : 0;
}
