/* The fields of an x86-64 instruction. */
#pragma once

#include "symbolizer/arch/instruction.h"

enum { INSTRUCTION_MAX_BYTES = 15 };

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

/* False if the bytes are no whole instruction. With a `size` of SIZE_MAX it reads no byte beyond
 * the instruction. */
bool instruction_read_fields(const uint8_t *bytes, size_t size, struct instruction_fields *out);
