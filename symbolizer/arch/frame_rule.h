/* How to get from one instruction of native code to its caller.
 *
 *     higher addresses    the caller's frame
 *                 CFA ->  ------------------   the caller's stack pointer
 *                         return address
 *                         saved registers
 *                         locals           <-  the stack pointer
 *
 * A rule is plain data with no pointer and no padding: it may be compared, stored and replayed as
 * bytes. All zeros says that nothing is known. */
#pragma once

#include "symbolizer/arch/registers.h"

#include <stdbool.h>

enum frame_rule_kind {
    /* Nothing describes the frame: only a frame pointer can lead on. */
    FRAME_RULE_NONE,
    /* The address is in no executable mapping. */
    FRAME_RULE_NO_CODE,
    /* The outermost frame of a thread. */
    FRAME_RULE_ROOT,
    /* CFA = cfa_register + cfa_offset. */
    FRAME_RULE_OFFSET,
    /* CFA = *(cfa_register + cfa_offset) + cfa_addend: the stack was realigned. */
    FRAME_RULE_INDIRECT,
    /* The return from a signal handler: the stack holds the interrupted registers. */
    FRAME_RULE_SIGNAL,
    /* No rule could be found, and a frame pointer might skip frames. */
    FRAME_RULE_UNSUPPORTED,
    /* The caller is on another stack. */
    FRAME_RULE_STACK_SWITCH,
    /* The address was given as a return address, and follows no call. */
    FRAME_RULE_NO_CALL,
};

enum frame_rule_flag {
    /* The return address is an instruction that was interrupted, and has yet to run. */
    FRAME_RULE_CALLER_INTERRUPTED = 1,
    /* Just behind a clone system call: the root if that returned 0, as it does in the child. */
    FRAME_RULE_AFTER_CLONE = 2,
    /* Inferred from the machine code: the caller that it gives needs checking. */
    FRAME_RULE_INFERRED = 4,
};

enum saved_place {
    SAVED_UNCHANGED,
    SAVED_LOST,
    /* In memory at CFA + offset. */
    SAVED_AT_CFA,
    /* In memory at base + offset. */
    SAVED_AT_REGISTER,
    /* In the register `base`. */
    SAVED_IN_REGISTER,
};

struct saved_register {
    uint8_t place;
    uint8_t base;
    int16_t offset;
};

/* What `saved` describes: the return address and the callee-saved registers. */
static const uint8_t frame_rule_registers[] = {REGISTER_PC, REGISTER_FP, CPU_CALLEE_SAVED};

enum {
    FRAME_RULE_SAVED_PC,
    FRAME_RULE_SAVED_FP,
    FRAME_RULE_SAVED_COUNT = sizeof(frame_rule_registers),
};

struct frame_rule {
    uint8_t kind;
    uint8_t flags;
    uint8_t cfa_register;
    int8_t cfa_addend;
    int32_t cfa_offset;
    struct saved_register saved[FRAME_RULE_SAVED_COUNT];
};

/* A frame whose return address lies just below `cfa_register + cfa_offset`. */
static inline struct frame_rule frame_rule_at_offset(uint8_t cfa_register, int32_t cfa_offset)
{
    return (struct frame_rule){
        .kind = FRAME_RULE_OFFSET,
        .cfa_register = cfa_register,
        .cfa_offset = cfa_offset,
        .saved[FRAME_RULE_SAVED_PC] = {.place = SAVED_AT_CFA, .offset = -8},
    };
}

/* For caches: one address has two rules, as the next instruction and as a return address. */
static inline uint64_t frame_rule_key(uint64_t pc, bool interrupted)
{
    return pc ^ (uint64_t)interrupted << 63;
}
