#include "collector/process/exit_watch.h"

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/file.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STAT_STATE_FIELD = 3, STAT_EXIT_CODE_FIELD = 52 };

/* The kernel's struct pidfd_info, which is newer than the headers that we build with. */
struct pid_fd_details {
    uint64_t mask;
    uint64_t cgroup_id;
    uint32_t ids[11];
    int32_t exit_code;
};
#define PID_FD_GET_DETAILS _IOWR(0xff, 11, struct pid_fd_details)
enum { PID_FD_HAS_EXIT = 1 << 3 };

struct exit_watch exit_watch_open(pid_t pid)
{
    return (struct exit_watch){pid, (int)syscall(SYS_pidfd_open, pid, 0)};
}

void exit_watch_close(struct exit_watch *watch)
{
    file_close(&watch->pid_fd);
}

bool exit_watch_is_gone(const struct exit_watch *watch)
{
    if (watch->pid_fd >= 0)
        return poll(&(struct pollfd){.fd = watch->pid_fd, .events = POLLIN}, 1, 0) > 0;
    struct proc_status status;
    int result = proc_read_status(watch->pid, &status);
    return result == -ENOENT || result == -ESRCH || status.state == 'Z';
}

static bool status_of_child(pid_t pid, int *status)
{
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)pid, &end, WEXITED | WNOHANG | WNOWAIT) || !end.si_pid)
        return false;
    *status = end.si_code == CLD_EXITED
                  ? W_EXITCODE(end.si_status, 0)
                  : end.si_status | (end.si_code == CLD_DUMPED ? WCOREFLAG : 0);
    return true;
}

/* /proc/PID/stat shows status 0 to whoever may not trace the process. Its links tell who may. */
static bool may_trace(pid_t pid)
{
    char path[32], target[1];
    snprintf(path, sizeof(path), "/proc/%d/cwd", pid);
    return readlink(path, target, sizeof(target)) >= 0 || errno == ENOENT;
}

static bool status_of_zombie(pid_t pid, int *status)
{
    struct buffer text = {0};
    bool is_shown = may_trace(pid) && proc_read(pid, "stat", &text) == 0;
    const char *field = strrchr(buffer_text(&text), ')');
    field = is_shown && field && strncmp(field, ") Z", 3) == 0 ? field + 1 : NULL;
    for (int number = STAT_STATE_FIELD; field && number < STAT_EXIT_CODE_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (field)
        *status = (int)strtol(field, NULL, 10);
    bool is_found = field;
    buffer_free(&text);
    return is_found;
}

/* This is the first thread's status. It can lack the flag of a core that another thread dumped. */
static bool status_of_reaped(int pid_fd, int *status)
{
    struct pid_fd_details details = {.mask = PID_FD_HAS_EXIT};
    if (ioctl(pid_fd, PID_FD_GET_DETAILS, &details) || !(details.mask & PID_FD_HAS_EXIT))
        return false;
    *status = details.exit_code;
    return true;
}

bool exit_watch_status(const struct exit_watch *watch, int *status)
{
    /* In this order, a process that is reaped meanwhile is not missed. */
    bool is_unreaped = status_of_child(watch->pid, status) || status_of_zombie(watch->pid, status);
    return status_of_reaped(watch->pid_fd, status) || is_unreaped;
}
