/* Loads the agent into a JVM from a child process.
 *
 * The child takes on the JVM's root folder and user, and gives up every
 * privilege. So the JVM accepts it, and nothing that the JVM has planted can misdirect it. */
#pragma once

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/error.h"

enum attach_task {
    ATTACH_TASK_LOAD,
    /* Only finds out whether the JVM's folders would allow loading. It changes nothing. */
    ATTACH_TASK_REHEARSE,
};

struct attach_job {
    enum attach_task task;
    pid_t pid;
    /* Pins the process against pid reuse; -1 on a kernel without pidfds. */
    int pid_fd;
    /* The thread that gets SIGQUIT to start the JVM's attach listener; 0 if none may be sent. */
    pid_t signal_tid;
};

/* The library that the program carries. */
const char *attach_agent_library(size_t *size);

struct attach;

int attach_start(const struct attach_job *job, struct attach **out, struct error *error);
/* Returns -EAGAIN until the child is done, which it is within its deadline, and then a negative
 * errno or 0. After loading, `error` holds the JVM's
 * answer, which may not mean success: that shows only in the JVM's mappings. */
int attach_poll(struct attach *attach, struct error *error);
/* A child that is still at work stops when that is safe, and removes its files. */
void attach_free(struct attach *attach);
