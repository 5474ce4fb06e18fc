/* The work of the child process that attach.h describes. */
#pragma once

#include "collector/jvm/attach/attach.h"

enum { ATTACH_DEADLINE_SECONDS = 10 };

struct attach_child {
    struct attach_job job;
    /* Whose folder in /proc shows the JVM. */
    pid_t live_tid;
    struct proc_status status;
    /* Tells the process from earlier ones with its pid. */
    uint64_t start_ticks;
    /* Closes when the collector no longer waits. */
    int collector_fd;
    /* The JVM's /proc/PID/status and working folder. */
    int status_fd;
    int folder_fd;
    uint64_t deadline_ns;
};

/* Each of these returns 0, or a descriptor if it says so, or else a negative errno. */

/* Becomes the JVM's user, with its root as the working folder. */
int attach_child_enter(struct attach_child *child, struct error *error);
/* Returns a socket of the JVM's own. */
int attach_child_connect(const struct attach_child *child, const char *path);
/* Has the JVM load the library, and leaves its answer in `error`; or rehearses that. */
int attach_child_load(const struct attach_child *child, struct error *error);
