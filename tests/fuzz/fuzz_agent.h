/* What the seed of fuzz_agent.c speaks of, and what the target asks about. */
#pragma once

#include "jvmagent/protocol.h"

#include <stddef.h>

enum {
    SEED_HEADER_BYTES = offsetof(struct agent_shared, live_tags),
    SEED_TID = 7,
    SEED_TIME_NS = 1000,
    SEED_CODE_ADDRESS = 0x1000,
    SEED_CODE_BYTES = 0x40,
    SEED_STACK_POINTER = 0x9000,
};
