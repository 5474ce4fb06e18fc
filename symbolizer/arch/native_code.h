/* What only the instructions of a native program can tell. Each CPU implements this. */
#pragma once

#include "symbolizer/arch/code_reader.h"
#include "symbolizer/arch/frame_rule.h"
#include "symbolizer/base/cursor.h"

struct frame_question {
    uint64_t pc;
    /* `pc` is the next instruction to run, not a return address. */
    bool interrupted;
    /* The bounds of the function; both 0 if they are not known. */
    uint64_t function_start;
    uint64_t function_end;
};

/* The rule for code without call frame information, worked out from its instructions.
 * FRAME_RULE_UNSUPPORTED if they give no clear answer. */
struct frame_rule frame_infer(struct code_reader *code, const struct frame_question *question);

/* The rule for `pc` if it stands in a C library's signal trampoline, or at the start of a thread or
 * context; else FRAME_RULE_NONE. Call frame information does not tell how these work, and stripped
 * files give them no name. */
struct frame_rule known_code_rule(struct code_reader *code, uint64_t pc);

/* Whether some compiler's call frame information is out of date at a `pc` like this one. */
bool known_code_may_be_misdescribed(struct code_reader *code, uint64_t pc);

/* Whether `address` lies in the program's first function, which has no caller. */
bool known_code_is_entry(struct code_reader *code, uint64_t entry_point, uint64_t address);

/* If `code`, which is loaded at `address`, starts with a stub of a procedure linkage table: its
 * size, and in `*slot` the address of the pointer that it jumps through. Else 0. */
size_t known_code_plt_stub(struct cursor code, uint64_t address, uint64_t *slot);

/* The CFA and return address of a Go function that has lowered the stack pointer by `frame_bytes`
 * since it was entered. `is_injected`: a signal handler made it look as if it had been called. */
struct frame_rule known_code_go_rule(int32_t frame_bytes, bool is_injected);
