/* The control page through which collectors reach the agent, and each session's shared memory. */
#pragma once

#include "jvmagent/protocol.h"

#include <stdbool.h>

extern struct agent_control *channel;

/* Makes both files, and shows the first in the process's mappings. */
bool channel_open(void);
void channel_close(void);
/* Sleeps until a collector asks for a session, and gives that one's settings. */
void channel_accept(struct agent_settings *settings);

/* NULL if it cannot be had. */
void *channel_map(const struct agent_settings *settings);
/* Also frees it for the collector. */
void channel_unmap(void *memory, const struct agent_settings *settings);

/* Waits that long, or for the bell. Returns whether the session goes on. */
bool channel_wait(int timeout_ms);
/* Async-signal-safe. */
void channel_wake(void);
