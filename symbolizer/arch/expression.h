/* Values in terms of a frame's registers and its stack, which hold whenever a thread stands at one
 * place in the code. */
#pragma once

#include "symbolizer/arch/cpu.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { EXPRESSION_LOAD_LIMIT = 3 };

/* A register plus `offsets[0]`; then, `loads` times, the word at that address plus the next offset.
 * With a `base` of REGISTER_COUNT or more, the value is unknown. */
struct expression {
    uint16_t base;
    uint16_t loads;
    int32_t offsets[EXPRESSION_LOAD_LIMIT + 1];
};

static inline struct expression expression_of(enum register_number base)
{
    return (struct expression){.base = base};
}

static inline struct expression expression_plus(struct expression value, int64_t offset)
{
    if (__builtin_add_overflow(value.offsets[value.loads], offset, &value.offsets[value.loads]))
        return expression_of(REGISTER_COUNT);
    return value;
}

/* The word at `address` when the walk's frame stood still. */
static inline struct expression expression_load(struct expression address)
{
    if (address.loads == EXPRESSION_LOAD_LIMIT)
        return expression_of(REGISTER_COUNT);
    address.loads++;
    return address;
}

static inline bool expression_equals(struct expression one, struct expression other)
{
    return memcmp(&one, &other, sizeof(one)) == 0;
}

/* The caller's registers, in terms of a frame's own. */
struct caller_rule {
    struct expression pc;
    struct expression sp;
    struct expression fp;
    /* REGISTER_JAVA_SENDER_SP, which matters while the interpreter has no frame. */
    struct expression sender_sp;
};
