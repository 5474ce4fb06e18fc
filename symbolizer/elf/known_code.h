/* Pieces of the C libraries that are recognised by their bytes: they work in ways that call frame
 * information does not tell, and stripped files give them no name. */
#pragma once

#include "symbolizer/elf/code_reader.h"
#include "symbolizer/elf/frame_rule.h"

/* The rule for `pc` if it stands in a signal trampoline or at the start of a thread or context;
 * else FRAME_RULE_NONE. */
struct frame_rule known_code_rule(struct code_reader *code, uint64_t pc);

/* Whether `address` lies in the program's first function, which has no caller. */
bool known_code_is_entry(struct code_reader *code, uint64_t entry_point, uint64_t address);
