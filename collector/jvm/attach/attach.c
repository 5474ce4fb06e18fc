#include "collector/jvm/attach/attach.h"

#include "collector/jvm/attach/attach_child.h"
#include "collector/procfs/live_thread.h"
#include "jvmagent/protocol.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/embed.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

EMBED_FILE(agent_library, LAUNCH_AGENT);

enum { GRACE_SECONDS = 2, EXIT_WAIT_MS = 100 };

struct attach {
    pid_t child_pid;
    int channel_fd;
    uint64_t deadline_ns;
};

struct outcome {
    int result;
    struct error error;
};

const char *attach_agent_library(size_t *size)
{
    *size = (uintptr_t)agent_library_end - (uintptr_t)agent_library;
    return agent_library;
}

/* The collector's perf events and sockets must close when the collector does. */
static void close_all_but(int one, int other)
{
    int highest = one > other ? one : other;
    for (int fd = 0; fd < highest; fd++) {
        if (fd != one && fd != other)
            close(fd);
    }
    if (syscall(SYS_close_range, highest + 1, ~0U, 0) == 0)
        return;
    for (long fd = highest + 1, limit = sysconf(_SC_OPEN_MAX); fd < limit; fd++)
        close((int)fd);
}

/* The collector has other threads, so this takes no lock that one of them may have held. It also
 * outlives a Ctrl-C or a killed collector, to remove its files. */
static __attribute__((noreturn)) void run_child(struct attach_child *child)
{
    setsid();
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(ATTACH_DEADLINE_SECONDS + GRACE_SECONDS);
    close_all_but(child->collector_fd, child->job.pid_fd);

    struct outcome outcome = {0};
    outcome.result =
        attach_child_enter(child, &outcome.error) ?: attach_child_load(child, &outcome.error);
    send(child->collector_fd, &outcome, sizeof(outcome), MSG_NOSIGNAL);
    _exit(0);
}

static uint64_t read_start_ticks(pid_t pid)
{
    enum { FIELDS_FROM_NAME_TO_START = 20 };
    struct buffer stat = {0};
    proc_read_thread(pid, pid, "stat", &stat);
    const char *field = strrchr(buffer_text(&stat), ')');
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    uint64_t ticks = field ? strtoull(field, NULL, 10) : 0;
    buffer_free(&stat);
    return ticks + 1;
}

int attach_start(const struct attach_job *job, struct attach **out, struct error *error)
{
    struct attach_child child = {
        .job = *job,
        .live_tid = live_thread_of(job->pid),
        .start_ticks = read_start_ticks(job->pid),
        .deadline_ns = clock_monotonic_ns() + ATTACH_DEADLINE_SECONDS * NS_PER_SECOND,
    };
    if (proc_read_status(job->pid, &child.status) < 0)
        return error_set(error, -ESRCH, "the JVM has exited");
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return error_set(error, -errno, "cannot attach: %s", strerror(errno));
    child.collector_fd = channel[1];
    pid_t child_pid = fork();
    if (child_pid == 0)
        run_child(&child);
    int cause = errno;
    close(channel[1]);
    if (child_pid < 0) {
        close(channel[0]);
        return error_set(error, -cause, "cannot start a process to attach: %s", strerror(cause));
    }
    struct attach attach = {child_pid, channel[0],
                            child.deadline_ns + GRACE_SECONDS * NS_PER_SECOND};
    *out = memory_copy(&attach, sizeof(attach));
    return 0;
}

int attach_poll(struct attach *attach, struct error *error)
{
    struct outcome outcome;
    ssize_t got = recv(attach->channel_fd, &outcome, sizeof(outcome), MSG_DONTWAIT);
    bool is_silent = got < 0 && errno == EAGAIN;
    if (is_silent && clock_monotonic_ns() < attach->deadline_ns)
        return -EAGAIN;
    /* The JVM's user can stop the child, and its file system can hang it. */
    if (is_silent)
        kill(attach->child_pid, SIGKILL);
    if (got != sizeof(outcome))
        return error_set(error, -ETIMEDOUT, "the attach timed out, or was killed");
    *error = outcome.error;
    return outcome.result == -EAGAIN ? -EBUSY : outcome.result;
}

static void *reap(void *pid)
{
    while (waitpid((pid_t)(intptr_t)pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return NULL;
}

void attach_free(struct attach *attach)
{
    if (!attach)
        return;
    file_close(&attach->channel_fd);
    bool is_running = true;
    for (int waited_ms = 0; is_running && waited_ms < EXIT_WAIT_MS; waited_ms++) {
        is_running = waitpid(attach->child_pid, NULL, WNOHANG) == 0;
        poll(NULL, 0, is_running);
    }
    pthread_t reaper;
    void *pid = (void *)(intptr_t)attach->child_pid;
    if (is_running && thread_start(&reaper, "asprof-reap", reap, pid, NULL) == 0)
        pthread_detach(reaper);
    free(attach);
}
