/* Java frames of a snapshot without the walker: the agent's JIT method map says what the code is,
 * and the agent names the methods.
 *
 * It needs no signal, so it also serves the samples that AsyncGetCallTrace cannot: those in the
 * kernel, in native code, in stubs, and in frames that are not whole. */
#pragma once

#include "collector/jvm/agent/code_map.h"
#include "collector/jvm/agent/method_ids.h"
#include "symbolizer/unwind/address_space.h"

struct map_walker {
    const struct code_map *code;
    const struct agent_methods *methods;
    /* 8, 11, 17… */
    unsigned jdk;
    struct method_ids *ids;
    struct memory_reader memory;
    struct address_space *space;
};

/* As hotspot_walk, for a `struct map_walker`. */
bool map_walk(void *walker, struct hotspot_walk *walk, size_t max_depth);
