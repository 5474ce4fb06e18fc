/* The work of `record`, which `start` does in the background. */
#pragma once

#include "collector/cli/record_options.h"

struct record_listener {
    /* Sampling has begun, and the recording has the name `path`. */
    void (*started)(void *context, const char *path);
    void *context;
};

/* Records until the time is up, the targets are gone, or SIGINT, SIGTERM or SIGHUP comes. Prints
 * what the user should know, and returns an exit status. `listener` may be NULL. */
int record_run(struct record_options *options, const struct record_listener *listener);
