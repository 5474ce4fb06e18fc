/* Limits the rate of an agent's samples of monitors. Each is taken while the thread holds the
 * monitor, and so holds up all the others. */
#pragma once

#include "jvmagent/protocol.h"
#include "symbolizer/base/cursor.h"

struct monitor_pace {
    /* What the user chose. 0 asks for every wait, whatever it costs. */
    uint64_t least_interval_ns;
    uint64_t interval_ns;
    /* Since `window_ns`: the samples of short waits, and what they weigh. */
    uint64_t window_ns;
    uint64_t count;
    uint64_t waited_ns;
};

/* Takes an AGENT_RECORD_MONITOR. */
void monitor_pace_count(struct monitor_pace *pace, struct cursor record);
/* Gives the agent a new interval, if that is due. All records up to now must have been counted. */
void monitor_pace_adapt(struct monitor_pace *pace, struct agent_shared *shared, uint64_t now_ns);
