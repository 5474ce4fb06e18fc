#include "collector/process/exit_watch.h"

#include "collector/jvm/target.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

struct watched {
    pid_t pid;
    /* -1 before Linux 5.3. */
    int pid_fd;
};

struct exit_watch {
    VECTOR(struct watched) processes;
    size_t gone_count;
};

struct exit_watch *exit_watch_new(const pid_list *pids)
{
    struct exit_watch *watch = memory_zeroed(1, sizeof(*watch));
    for (size_t i = 0; i < pids->count; i++)
        vector_push(
            &watch->processes,
            (struct watched){pids->items[i], (int)syscall(SYS_pidfd_open, pids->items[i], 0)});
    return watch;
}

void exit_watch_free(struct exit_watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->processes.count; i++)
        file_close(&watch->processes.items[i].pid_fd);
    vector_free(&watch->processes);
    free(watch);
}

static bool is_gone(const struct watched *process)
{
    struct target_status status;
    if (process->pid_fd < 0)
        return target_read_status(process->pid, &status) || status.state == 'Z';
    return poll(&(struct pollfd){.fd = process->pid_fd, .events = POLLIN}, 1, 0) > 0;
}

bool exit_watch_all_gone(struct exit_watch *watch)
{
    while (watch->gone_count < watch->processes.count &&
           is_gone(&watch->processes.items[watch->gone_count]))
        watch->gone_count++;
    return watch->gone_count && watch->gone_count == watch->processes.count;
}
