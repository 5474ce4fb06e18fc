#include "collector/procfs/live_thread.h"

#include "symbolizer/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Anyone may read `statm`. It starts with the size of the address space. */
static bool has_memory(int folder_fd, pid_t tid)
{
    char path[32], first = '0';
    snprintf(path, sizeof(path), "%d/statm", tid);
    int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
    bool has = fd >= 0 && read(fd, &first, 1) == 1 && first != '0';
    file_close(&fd);
    return has;
}

pid_t live_thread_in(int proc_fd, pid_t pid)
{
    if (has_memory(proc_fd, pid))
        return pid;
    char path[32];
    snprintf(path, sizeof(path), "%d/task", pid);
    int fd = openat(proc_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *threads = fd < 0 ? NULL : fdopendir(fd);
    if (!threads) {
        file_close(&fd);
        return pid;
    }
    pid_t live = pid;
    /* The kernel lists threads in the order of their starts. */
    for (const struct dirent *entry; live == pid && (entry = readdir(threads));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && tid != pid && has_memory(fd, tid))
            live = tid;
    }
    closedir(threads);
    return live;
}

pid_t live_thread_of(pid_t pid)
{
    int proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    pid_t live = live_thread_in(proc_fd, pid);
    file_close(&proc_fd);
    return live;
}

int live_thread_open(pid_t pid, const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/%s", live_thread_of(pid), name);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
