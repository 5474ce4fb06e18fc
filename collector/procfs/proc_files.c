#include "collector/procfs/proc_files.h"

#include "collector/procfs/live_thread.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/file_in_root.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PROC_FILE_LIMIT_BYTES = 8 << 20,
    /* The threads that a runtime starts for itself are among the first. */
    THREAD_SEARCH_LIMIT = 2048,
};

static int read_whole(int fd, struct buffer *out)
{
    int result = fd < 0 ? fd : file_read_all(fd, PROC_FILE_LIMIT_BYTES, out);
    file_close(&fd);
    return result;
}

int proc_read(pid_t pid, const char *name, struct buffer *out)
{
    return read_whole(live_thread_open(pid, name, O_RDONLY), out);
}

int proc_read_thread(pid_t pid, pid_t tid, const char *name, struct buffer *out)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read_whole(fd < 0 ? -errno : fd, out);
}

/* The number in a column of a line of /proc/PID/status, or in its last if it has fewer. */
static uint64_t status_number(const char *text, const char *key, unsigned column, int base)
{
    const char *next = strstr(text, key);
    uint64_t value = 0;
    if (!next)
        return 0;
    next += strlen(key);
    for (unsigned i = 0; i <= column && *next == '\t'; i++) {
        char *end;
        value = strtoull(next + 1, &end, base);
        next = end;
    }
    return value;
}

struct proc_status proc_parse_status(const char *text)
{
    const char *state = strstr(text, "\nState:\t");
    struct proc_status status = {
        .pid = (pid_t)status_number(text, "\nTgid:", 0, 10),
        .inner_pid = (pid_t)status_number(text, "\nNStgid:", UINT_MAX, 10),
        .uid = (uid_t)status_number(text, "\nUid:", 1, 10),
        .gid = (gid_t)status_number(text, "\nGid:", 1, 10),
        .state = state ? state[strlen("\nState:\t")] : '?',
        .caught_signals = status_number(text, "\nSigCgt:", 0, 16),
        .thread_count = status_number(text, "\nThreads:", 0, 10),
        .anonymous_bytes = status_number(text, "\nRssAnon:", 0, 10) * 1024,
    };
    status.inner_pid = status.inner_pid ?: status.pid;
    return status;
}

bool proc_thread_is_asleep(pid_t pid, pid_t tid)
{
    struct buffer status = {0};
    proc_read_thread(pid, tid, "status", &status);
    char state = proc_parse_status(buffer_text(&status)).state;
    buffer_free(&status);
    return state == 'S' || state == 'D';
}

int proc_read_status(pid_t pid, struct proc_status *status)
{
    struct buffer file = {0};
    int result = proc_read(pid, "status", &file);
    *status = proc_parse_status(buffer_text(&file));
    buffer_free(&file);
    return result;
}

static void list_numbered_entries(const char *folder, pid_list *ids)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            vector_push(ids, id);
    }
    closedir(entries);
}

void proc_list_processes(pid_list *pids)
{
    list_numbered_entries("/proc", pids);
}

void proc_list_threads(pid_t pid, pid_list *tids)
{
    char folder[64];
    snprintf(folder, sizeof(folder), "/proc/%d/task", pid);
    list_numbered_entries(folder, tids);
}

pid_t proc_find_thread(pid_t pid, const char *name)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return 0;
    struct buffer comm = {0};
    pid_t found = 0;
    const struct dirent *task;
    for (int count = 0; !found && count < THREAD_SEARCH_LIMIT && (task = readdir(tasks)); count++) {
        pid_t tid = (pid_t)strtol(task->d_name, NULL, 10);
        comm.count = 0;
        proc_read_thread(pid, tid, "comm", &comm);
        if (comm.count == strlen(name) + 1 && text_starts_with(buffer_text(&comm), name))
            found = tid;
    }
    buffer_free(&comm);
    closedir(tasks);
    return found;
}

int64_t proc_monotonic_offset_ns(pid_t pid)
{
    static const char key[] = "monotonic";
    struct buffer file = {0};
    proc_read(pid, "timens_offsets", &file);
    char *next = strstr(buffer_text(&file), key);
    int64_t seconds = next ? strtoll(next + strlen(key), &next, 10) : 0;
    int64_t nanoseconds = next ? strtoll(next, NULL, 10) : 0;
    buffer_free(&file);
    return seconds * (int64_t)NS_PER_SECOND + nanoseconds;
}

int64_t proc_clock_offset_ns(pid_t pid)
{
    return proc_monotonic_offset_ns(getpid()) - proc_monotonic_offset_ns(pid);
}

int proc_read_in_root(pid_t pid, const char *path, size_t limit_bytes, struct buffer *out)
{
    int root_fd = live_thread_open(pid, "root", O_PATH);
    if (root_fd < 0)
        return root_fd;
    int fd = file_open_in_root(root_fd, path);
    close(root_fd);
    int result = fd < 0 ? fd : file_read_all(fd, limit_bytes, out);
    file_close(&fd);
    return result;
}
