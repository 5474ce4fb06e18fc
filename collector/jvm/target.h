/* What /proc tells about a process that may be a JVM. */
#pragma once

#include "jvmagent/protocol.h"
#include "symbolizer/base/buffer.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct target_status {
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
};

/* From the text of /proc/PID/status. */
struct target_status target_parse_status(const char *text);

static inline bool target_catches(const struct target_status *status, int signal)
{
    return status->caught_signals >> (signal - 1) & 1;
}

/* What the process's time namespace adds to the kernel's monotonic clock. */
int64_t target_monotonic_offset_ns(pid_t pid);
/* What to add to the process's CLOCK_MONOTONIC to get the caller's. */
int64_t target_clock_offset_ns(pid_t pid);

/* These return 0 or a negative errno. */
int target_read_status(pid_t pid, struct target_status *status);
/* Appends /proc/PID/`name`. */
int target_read_proc(pid_t pid, const char *name, struct buffer *out);
/* Appends the regular file at `path` in the process's own root, which no link can lead out of. */
int target_read_file(pid_t pid, const char *path, size_t limit_bytes, struct buffer *out);

/* Paths are empty for what is not mapped. */
struct target_mappings {
    char libjvm[PATH_MAX];
    /* The hsperfdata file. */
    char perf_data[PATH_MAX];
    /* The socket of a loaded agent of this version. */
    char agent_address[AGENT_ADDRESS_BYTES];
    bool musl;
    bool openj9;
};
int target_read_mappings(pid_t pid, struct target_mappings *mappings);

/* Copies a text counter of the JVM's hsperfdata file for the caller to free, or returns NULL. */
char *target_perf_text(pid_t pid, const struct target_mappings *mappings, const char *counter);
