/* Reading a process's files in /proc. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

typedef VECTOR(pid_t) pid_list;

struct proc_status {
    /* The process, which differs from the id asked for if that is a thread's. */
    pid_t pid;
    /* In its own PID namespace. */
    pid_t inner_pid;
    /* Effective ids, as the caller's user namespace numbers them. */
    uid_t uid;
    gid_t gid;
    /* `R`, `S`, `T`, `Z`… */
    char state;
    /* Bit N - 1 is set if signal N has a handler. */
    uint64_t caught_signals;
    uint64_t thread_count;
    /* Resident memory that no file backs. */
    uint64_t anonymous_bytes;
};

/* From the text of /proc/PID/status. */
struct proc_status proc_parse_status(const char *text);

static inline bool proc_catches(const struct proc_status *status, int signal)
{
    return status->caught_signals >> (signal - 1) & 1;
}

/* What the process's time namespace adds to the kernel's monotonic clock. */
int64_t proc_monotonic_offset_ns(pid_t pid);
/* What to add to the process's CLOCK_MONOTONIC to get the caller's. */
int64_t proc_clock_offset_ns(pid_t pid);

/* These add to the list. */
void proc_list_processes(pid_list *pids);
void proc_list_threads(pid_t pid, pid_list *tids);
/* A thread of that name, or 0. */
pid_t proc_find_thread(pid_t pid, const char *name);

/* Whether the thread waits for something other than a CPU. */
bool proc_thread_is_asleep(pid_t pid, pid_t tid);

/* These return 0 or a negative errno. */
int proc_read_status(pid_t pid, struct proc_status *status);
/* Appends /proc/PID/`name`, as a thread that has not ended shows it. */
int proc_read(pid_t pid, const char *name, struct buffer *out);
/* Appends /proc/PID/task/TID/`name`. The first thread keeps the process's name and start time. */
int proc_read_thread(pid_t pid, pid_t tid, const char *name, struct buffer *out);
/* Appends the regular file at `path` in the process's own root, which no link can lead out of. */
int proc_read_in_root(pid_t pid, const char *path, size_t limit_bytes, struct buffer *out);
