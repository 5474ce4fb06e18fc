/* Just enough of machine code to follow control flow and the stack pointer. */
#pragma once

#include "symbolizer/arch/cpu.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INSTRUCTION_NO_REGISTER = 0xff };

enum instruction_effect {
    /* Goes on to the next instruction, and leaves the stack pointer alone. */
    EFFECT_OTHER,
    EFFECT_PADDING,
    /* Of `operand`, or of something that is no register. */
    EFFECT_PUSH,
    EFFECT_POP,
    /* The stack pointer takes the value of the frame pointer, which is then popped. */
    EFFECT_LEAVE,
    /* operand = base + amount */
    EFFECT_SET,
    /* operand = *(base + amount) */
    EFFECT_LOAD,
    /* *(base + amount) = operand */
    EFFECT_STORE,
    /* operand = something else. Only common ways of writing a register are recognised. */
    EFFECT_CLOBBER,
    /* The target of a direct call, jump or branch is `amount` bytes behind the instruction's end.
     */
    EFFECT_CALL,
    EFFECT_JUMP,
    EFFECT_BRANCH,
    /* A return, or a tail call through the global offset table. */
    EFFECT_RETURN,
    /* A trap, or a jump whose target is not known. */
    EFFECT_STOP,
};

/* An instruction by what it does. Registers have their DWARF numbers. */
struct instruction {
    uint8_t length;
    uint8_t effect;
    uint8_t operand;
    uint8_t base;
    int64_t amount;
};

/* For a CPU whose instructions vary in length: skips some that only move data or calculate, far
 * faster than they are decoded. They start before `limit`, and none is one for which
 * `java_code_requests_trap` holds. Returns their bytes, which may be 0. */
size_t instruction_skip_plain(const uint8_t *bytes, size_t size, size_t limit);

/* False if the bytes are no whole instruction. */
bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *out);
