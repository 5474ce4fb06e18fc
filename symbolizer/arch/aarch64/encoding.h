/* The fields of an arm64 instruction. */
#pragma once

#include "symbolizer/arch/instruction.h"

enum { INSTRUCTION_BYTES = 4 };

enum operation {
    /* Does nothing to the general registers but change those in `written`. */
    OPERATION_OTHER,
    OPERATION_NOP,
    /* Signs, authenticates or strips the address in `operand`, which leads where it led before. */
    OPERATION_SIGNATURE,

    /* operand = base + amount, in 64 bits. A move has no amount. */
    OPERATION_ADD,
    /* operand = base + index * amount, in 64 bits. The index may have been extended from fewer. */
    OPERATION_ADD_INDEX,
    /* operand = base & amount, in 64 bits. */
    OPERATION_AND,
    /* operand = amount */
    OPERATION_CONSTANT,
    /* The 16 bits of `operand` from bit `shift` on become `amount`. */
    OPERATION_INSERT,
    /* operand = the instruction's address + amount */
    OPERATION_ADDRESS,
    /* operand = the start of the instruction's 4 KB + amount */
    OPERATION_PAGE,

    /* Of `operand` at `base + amount`, and of `second` just behind it. With an `index`, or with no
     * `base`, the address is not known. Then `base` moves by `step`. */
    OPERATION_LOAD,
    OPERATION_STORE,

    /* These go to the instruction's own address + amount, or with a `base` to that register. */
    OPERATION_CALL,
    OPERATION_JUMP,
    OPERATION_BRANCH,
    OPERATION_RETURN,
    OPERATION_TRAP,
};

/* Registers have their DWARF numbers: N for xN, and 31 for sp. The zero register, a vector register
 * and one that the instruction does not have are INSTRUCTION_NO_REGISTER. */
struct instruction_fields {
    /* The instruction as it is encoded. */
    uint32_t word;
    /* A bit for each general register that it changes, whatever its operation. */
    uint32_t written;
    uint8_t operation;
    uint8_t operand;
    uint8_t second;
    uint8_t base;
    uint8_t index;
    uint8_t shift;
    /* What a load or store moves for each operand. */
    uint8_t operand_bytes;
    /* `base` moves by this register, not by `step`. */
    uint8_t step_register;
    int32_t step;
    int64_t amount;
};

/* False if there are fewer than four bytes. */
bool instruction_read_fields(const uint8_t *bytes, size_t size, struct instruction_fields *out);
