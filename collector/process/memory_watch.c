#include "collector/process/memory_watch.h"

#include "collector/procfs/cgroup_folder.h"
#include "collector/procfs/kernel_number.h"
#include "collector/procfs/proc_files.h"
#include "symbolizer/base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* By the cgroup's version. */
static const struct {
    const char *limit;
    const char *counter;
} files[] = {
    [1] = {"memory.limit_in_bytes", "memory.oom_control"},
    [2] = {"memory.max", "memory.events"},
};

static uint64_t read_number(int folder_fd, const char *path, const char *key)
{
    uint64_t value;
    return path && kernel_number_read(folder_fd, path, key, &value) == 0 ? value : UINT64_MAX;
}

static uint64_t count_cgroup_kills(const struct memory_watch *watch)
{
    return read_number(watch->cgroup_fd, watch->counter_file, "oom_kill");
}

static uint64_t count_host_kills(void)
{
    return read_number(AT_FDCWD, "/proc/vmstat", "oom_kill");
}

struct memory_watch memory_watch_new(void)
{
    return (struct memory_watch){.limit_bytes = UINT64_MAX,
                                 .cgroup_fd = -1,
                                 .cgroup_kills = UINT64_MAX,
                                 .host_kills = UINT64_MAX};
}

void memory_watch_close(struct memory_watch *watch)
{
    file_close(&watch->cgroup_fd);
}

static void find_cgroup(struct memory_watch *watch, pid_t pid)
{
    struct cgroup_folder folder;
    int proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (cgroup_folder_open(proc_fd, pid, "memory", &folder, NULL) == 0 && folder.version) {
        watch->cgroup_fd = cgroup_folder_descriptor(&folder);
        watch->counter_file = files[folder.version].counter;
        do {
            int fd = cgroup_folder_descriptor(&folder);
            uint64_t limit = read_number(fd, files[folder.version].limit, "");
            if (limit < CGROUP_LEAST_UNLIMITED)
                watch->limit_bytes = MIN(watch->limit_bytes, limit);
            file_close(&fd);
        } while (cgroup_folder_climb(&folder));
    }
    cgroup_folder_close(&folder);
    file_close(&proc_fd);
}

/* A large process takes seconds to die, and all that time its SIGKILL shows as pending. */
static bool is_dying(pid_t pid)
{
    static const char key[] = "\nShdPnd:";
    struct buffer status = {0};
    proc_read(pid, "status", &status);
    const char *pending = strstr(buffer_text(&status), key);
    bool dying = !pending || strtoull(pending + strlen(key), NULL, 16) >> (SIGKILL - 1) & 1;
    buffer_free(&status);
    return dying;
}

void memory_watch_refresh(struct memory_watch *watch, pid_t pid)
{
    struct memory_watch fresh = memory_watch_new();
    find_cgroup(&fresh, pid);
    fresh.cgroup_kills = count_cgroup_kills(&fresh);
    fresh.host_kills = count_host_kills();
    if (is_dying(pid)) {
        memory_watch_close(&fresh);
        return;
    }
    memory_watch_close(watch);
    *watch = fresh;
}

enum memory_verdict memory_watch_verdict(const struct memory_watch *watch)
{
    uint64_t kills = count_cgroup_kills(watch);
    if (kills != UINT64_MAX && watch->cgroup_kills != UINT64_MAX)
        return kills > watch->cgroup_kills ? MEMORY_KILL : MEMORY_NO_KILL;
    kills = count_host_kills();
    return kills != UINT64_MAX && kills > watch->host_kills ? MEMORY_LIKELY_KILL : MEMORY_NO_KILL;
}
