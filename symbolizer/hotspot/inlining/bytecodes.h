/* One bytecode as HotSpot keeps it, by where it leads and how much machine code it becomes. */
#pragma once

#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum bytecode_flow {
    BYTECODE_GOES_ON,
    /* To its targets, or on. */
    BYTECODE_BRANCHES,
    /* To its targets alone. `athrow` has none. */
    BYTECODE_JUMPS,
    BYTECODE_RETURNS,
    /* A call whose target the constant pool cache holds. */
    BYTECODE_CALLS_KNOWN,
    /* A call whose target depends on the receiver. */
    BYTECODE_CALLS_VIRTUAL,
    BYTECODE_CALLS_HANDLE,
};

struct bytecode {
    enum bytecode_flow flow;
    uint32_t length;
    /* A rough number of machine instructions. */
    uint32_t cost;
    /* Of a call: its entry in the constant pool cache. */
    uint32_t cache_index;
};

static inline bool bytecode_is_call(const struct bytecode *bytecode)
{
    return bytecode->flow >= BYTECODE_CALLS_KNOWN;
}

typedef VECTOR(uint32_t) bytecode_targets;

/* False if there is no whole bytecode at `index`. Replaces `targets`, which may be NULL. */
bool bytecode_read(const uint8_t *code, size_t size, uint32_t index, struct bytecode *out,
                   bytecode_targets *targets);
