/* Decodes x86-64 instructions far enough to know their length and their integer operands. */
#pragma once

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/registers_x86_64.h"

enum { INSTRUCTION_BYTES_LIMIT = 15, NO_REGISTER = 0xff };

/* Added to an opcode byte to tell which map it is from. */
enum { OPCODE_0F = 0x100, OPCODE_OTHER_MAP = 0x200 };

/* Registers are `enum register_number`s. */
struct instruction {
    uint8_t length;
    uint16_t opcode;
    /* Its operands have 64 bits. */
    bool wide;
    /* The register operand, from the ModRM byte or else from the opcode. */
    uint8_t reg;
    /* The same bits of the ModRM byte, for opcodes that they extend. */
    uint8_t extension;
    /* The other operand is `base` itself, or the memory at `base + index + displacement`. */
    bool in_memory;
    bool indexed;
    uint8_t base;
    int32_t displacement;
    /* Also the distance of a jump or call. */
    int64_t immediate;
};

/* False if the bytes are no instruction, or end within it. */
bool instruction_read(const uint8_t *bytes, size_t size, struct instruction *out);
