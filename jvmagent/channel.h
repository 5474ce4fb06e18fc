/* The socket on which collectors reach the agent, and the connection to the one that it serves. */
#pragma once

#include "jvmagent/protocol.h"

#include <stdbool.h>

/* Listens, and shows the address in the process's mappings. */
bool channel_listen(void);
void channel_stop_listening(void);
/* Hangs up, and waits for a caller who is root or the JVM's own user. False if none can come. */
bool channel_accept(void);

/* Returns the shared memory's descriptor, or -1. */
int channel_receive_settings(struct agent_settings *settings);
bool channel_send(const struct agent_status *status);
void channel_refuse(enum agent_problem problem);
bool channel_closes_within(int timeout_ms);

enum channel_news { CHANNEL_QUIET, CHANNEL_LAST_EVENTS_WANTED, CHANNEL_CLOSED };
/* Waits for the collector, or for `channel_wake`. Another caller is told that the agent is busy;
 * but if the session `yields`, it is closed, and `channel_accept` gives that caller next. */
enum channel_news channel_wait(int timeout_ms, bool yields);
/* Once a connection, before `channel_wait`. */
bool channel_allow_waking(void);
/* Async-signal-safe. */
void channel_wake(void);
