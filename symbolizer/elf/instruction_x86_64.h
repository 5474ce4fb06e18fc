/* Just enough of x86-64 machine code to follow control flow and the stack pointer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INSTRUCTION_MAX_BYTES = 15, INSTRUCTION_NO_REGISTER = 0xff };

/* Opcodes behind 0x0f get OPCODE_ESCAPED added; those with VEX or EVEX all become OPCODE_VECTOR. */
enum { OPCODE_ESCAPED = 0x100, OPCODE_VECTOR = 0x200 };

/* An instruction as it is encoded. Registers have their DWARF numbers. */
struct instruction_fields {
    uint8_t length;
    uint16_t opcode;
    /* Its operands have 64 bits. */
    bool wide;
    /* The register in the middle bits of ModRM, or without ModRM in the opcode's low bits. */
    uint8_t operand;
    /* The same bits of ModRM, for opcodes that they extend. */
    uint8_t extension;
    /* The other operand is `base` itself, or the memory at `base + index + displacement`. */
    uint8_t base;
    bool in_memory;
    bool indexed;
    bool pc_relative;
    int32_t displacement;
    /* Also the distance of a jump or call. */
    int64_t immediate;
};

/* False if the bytes are no whole instruction. */
bool instruction_read_fields(const uint8_t *bytes, size_t size, struct instruction_fields *out);

enum instruction_effect {
    /* Goes on to the next instruction, and leaves the stack pointer alone. */
    EFFECT_OTHER,
    EFFECT_PADDING,
    /* Of `operand`, or of something that is no register. */
    EFFECT_PUSH,
    EFFECT_POP,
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

/* An instruction by what it does. */
struct instruction {
    uint8_t length;
    uint8_t effect;
    uint8_t operand;
    uint8_t base;
    int64_t amount;
};

/* False if the bytes are no whole instruction. */
bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *out);
