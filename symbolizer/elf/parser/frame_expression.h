/* DWARF expressions of call frame information, worked out as far as one instruction allows. */
#pragma once

#include "symbolizer/arch/registers.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Bases other than a register. */
enum { FRAME_TERM_CFA = REGISTER_COUNT, FRAME_TERM_ZERO };

/* `base + offset`, or if `loaded`, `*(base + offset) + addend`. */
struct frame_term {
    uint8_t base;
    bool loaded;
    /* The term is the register's value, not the address where it is saved. */
    bool is_value;
    int64_t offset;
    int64_t addend;
};

/* Reduces an expression to one term, which holds for the instruction at `file_address` alone: a
 * PLT's expression, for one, depends on the low bits of the pc. False if it does not reduce. */
bool frame_expression_reduce(const Dwarf_Op *operations, size_t count, uint64_t file_address,
                             struct frame_term *result);
