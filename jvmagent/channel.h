/* The socket on which collectors reach the agent. */
#pragma once

#include "jvmagent/protocol.h"

#include <stdbool.h>

/* Listens, and shows the address in the process's mappings. Returns the socket, or -1. */
int channel_listen(void);
/* Waits for a caller who is root or the JVM's own user. Returns -1 if the listener is broken. */
int channel_accept(int listener);
/* Tells a waiting caller that the agent is busy. False if the listener is broken. */
bool channel_turn_away(int listener);

/* Whether `fd` is still the listener or the accepted connection. An application may close the
 * descriptors that it does not know, and open its own in their place. Async-signal-safe. */
bool channel_is_ours(int fd);

/* Returns the shared memory's descriptor, or -1. */
int channel_receive_settings(int connection, struct agent_settings *settings);
/* False if the collector has hung up instead. */
bool channel_receive_request(int connection);
bool channel_closes_within(int connection, int timeout_ms);

bool channel_send(int connection, const struct agent_status *status);
void channel_refuse(int connection, enum agent_problem problem);
