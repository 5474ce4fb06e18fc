/* Starts the COMMAND of `record`: held back until sampling has begun, and under sudo as the user
 * who typed it. */
#pragma once

#include "symbolizer/base/error.h"

#include <sys/types.h>

struct launch {
    /* 0 once it has been waited for. */
    pid_t pid;
    const char *program;
    /* Private. */
    int socket_fd;
};

/* Call it while this process has one thread, and before it changes its limits or signals. The child
 * calls `set_environment` first. */
int launch_prepare(struct launch *launch, char **argv, void (*set_environment)(void *context),
                   void *context, struct error *error);
/* Lets it exec, and says why that failed. */
int launch_release(struct launch *launch, struct error *error);
/* Waits for its end, which comes at once if it was never released. Returns its exit status, as a
 * shell gives it, or -EINTR. */
int launch_wait(struct launch *launch);
