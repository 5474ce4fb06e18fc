/* Rules for code without call frame information, such as musl, hand-written assembly and V8's
 * built-in functions, worked out from its instructions.
 *
 * Following a frame pointer blindly would skip frames wherever a function has not set it up. So the
 * code is run on paper instead: from the pc on to a return, which shows where the return address
 * lies; or, if it never returns, from the function's start to the pc. */
#pragma once

#include "symbolizer/elf/code_reader.h"
#include "symbolizer/elf/frame_rule.h"

struct frame_question {
    uint64_t pc;
    /* `pc` is the next instruction to run, not a return address. */
    bool interrupted;
    /* The bounds of the function; both 0 if they are not known. */
    uint64_t function_start;
    uint64_t function_end;
};

/* FRAME_RULE_UNSUPPORTED if the code gives no clear answer. */
struct frame_rule frame_infer(struct code_reader *code, const struct frame_question *question);
