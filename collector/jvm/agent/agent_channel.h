/* The collector's end of an agent's control page: asking for a session, and hearing how it goes.
 * jvmagent/protocol.h has the contract. No call waits for the JVM, and nothing in the page is
 * trusted. */
#pragma once

#include "collector/jvm/agent/agent_ring.h"
#include "symbolizer/base/error.h"

#include <sys/types.h>

/* All zeros is none. */
struct agent_channel {
    struct agent_control *control;
    int fd;
    uint32_t session;
};

/* Makes the shared memory as `settings` has it, and asks for a session. One that `yields` ends when
 * another collector asks. Returns 0, or a negative errno with the reason. */
int agent_channel_open(pid_t pid, struct agent_settings *settings, bool yields,
                       struct agent_channel *channel, struct agent_ring *ring,
                       struct error *reason);
/* Ends the session, upon which the agent empties the shared memory. */
void agent_channel_close(struct agent_channel *channel);

enum agent_channel_state {
    /* The agent has not got to this session yet, so there is no status. */
    AGENT_CHANNEL_ASKED,
    AGENT_CHANNEL_SERVED,
    /* To another collector. There is no status either. */
    AGENT_CHANNEL_YIELDED,
};
enum agent_channel_state agent_channel_read(const struct agent_channel *channel,
                                            struct agent_status *status);
/* False once the JVM has exited, or has closed the agent's descriptor. */
bool agent_channel_is_alive(const struct agent_channel *channel);
void agent_channel_ask_for_last_events(const struct agent_channel *channel);
