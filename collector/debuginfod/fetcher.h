/* A child process, `asprof-fetcher`, that gets one debug file through libdebuginfod.
 *
 * It runs as the user who typed `sudo`, so the cache is that user's, and without capabilities, as
 * it talks to a server. It ends when its channel closes, however the collector has ended. */
#pragma once

#include "symbolizer/elf/parser/protocol.h"

#include <sys/types.h>

/* main must call this first. In a fetcher it does not return. */
void fetcher_run_if_asked(void);

struct fetcher {
    /* 0 once it has been reaped. */
    pid_t pid;
    int channel_fd;
};

/* Returns 0 or a negative errno. */
int fetcher_start(const char *build_id_text, struct fetcher *fetcher);
/* Does not wait. Returns the file's descriptor, -EINPROGRESS, or why there is no file. */
int fetcher_result(const struct fetcher *fetcher);
/* Does not wait. Tells it to end, and returns whether it is gone. */
bool fetcher_end(struct fetcher *fetcher);
/* For a result's negative errno. */
const char *fetcher_explain(int code);
