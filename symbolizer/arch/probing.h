/* What matters about an instruction for putting a uprobe on it. The kernel emulates a few kinds of
 * instruction. For all others it single-steps a copy, which takes a second trap: several times the
 * cost, and in a virtual machine over ten times. */
#pragma once

#include "symbolizer/arch/instruction.h"

/* These take one whole instruction. */
bool probing_is_emulated(const uint8_t *bytes, size_t size);
/* True only if it surely goes on to the next, and changes neither the stack pointer nor the
 * registers of a function's first `argument_count` arguments. There are at most 4. */
bool probing_keeps_arguments(const uint8_t *bytes, size_t size, unsigned argument_count);

/* EFFECT_RETURN is also that of a tail call through the global offset table. */
bool probing_is_return(const struct instruction *instruction);

/* Two functions that do nothing, for timing a uprobe on their first instruction. */
void probing_drill_emulated(void);
void probing_drill_stepped(void);
