/* The general registers of x86-64, numbered as in DWARF. */
#pragma once

#include <stdint.h>

enum register_number {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_RBP,
    REGISTER_RSP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_RIP,
    REGISTER_COUNT,

    /* The names that portable code uses. */
    REGISTER_FP = REGISTER_RBP,
    REGISTER_SP = REGISTER_RSP,
    REGISTER_PC = REGISTER_RIP,
};

#define REGISTERS_ALL_KNOWN ((1U << REGISTER_COUNT) - 1)

struct registers {
    uint64_t value[REGISTER_COUNT];
    /* A bit for each register whose value can be trusted. */
    uint32_t known;
};
