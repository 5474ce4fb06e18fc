/* The work of `record`, which `start` does in the background. */
#pragma once

#include "collector/cli/record_options.h"

/* Records until the time is up, the targets are gone, or SIGINT, SIGTERM or SIGHUP comes. Prints
 * what the user should know, and returns an exit status. */
int record_run(struct record_options *options);
