#include "collector/procfs/proc_folder.h"

#include "collector/procfs/live_thread.h"
#include "symbolizer/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* pid (name) state … */
uint64_t proc_stat_field(const char *stat, int index)
{
    const char *field = strrchr(stat, ')');
    for (int i = 0; field && i <= index; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

static int open_by_id(pid_t id)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d", id);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static int check_birth(struct proc_folder *folder, int fd)
{
    struct buffer stat = {0};
    int result = file_read_at(fd, "stat", 4096, &stat);
    uint64_t birth = proc_stat_field(buffer_text(&stat), PROC_STAT_START_TIME) + 1;
    buffer_free(&stat);
    if (result)
        return result;
    folder->birth = folder->birth ?: birth;
    return folder->birth == birth ? 0 : -ESRCH;
}

int proc_folder_open(struct proc_folder *folder)
{
    if (folder->fd >= 0 || folder->is_gone)
        return folder->is_gone ? -ESRCH : folder->fd;
    int fd = open_by_id(folder->pid);
    int result = fd < 0 ? fd : check_birth(folder, fd);
    if (!result)
        return folder->fd = fd;
    file_close(&fd);
    folder->is_gone = !file_is_shortage(result);
    return folder->is_gone ? -ESRCH : result;
}

int proc_folder_open_live(struct proc_folder *folder)
{
    file_close(&folder->stand_in_fd);
    int fd = proc_folder_open(folder);
    pid_t tid = fd < 0 ? folder->pid : live_thread_of(folder->pid);
    if (tid == folder->pid)
        return fd;
    folder->stand_in_fd = open_by_id(tid);
    /* Else the pid has passed to another process. */
    if (faccessat(fd, "stat", F_OK, 0) == 0)
        return folder->stand_in_fd;
    file_close(&folder->stand_in_fd);
    return -ESRCH;
}

int proc_folder_last_live(const struct proc_folder *folder)
{
    return folder->stand_in_fd < 0 ? folder->fd : folder->stand_in_fd;
}

void proc_folder_close(struct proc_folder *folder)
{
    file_close(&folder->fd);
    file_close(&folder->stand_in_fd);
}
