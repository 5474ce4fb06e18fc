/* Between the search of frame_inference.c and each CPU's way of building frames. A run follows the
 * code on paper, with values in terms of the registers as they were where it began. */
#pragma once

#include "symbolizer/arch/native_code.h"

enum { FRAME_RUN_MAX_SLOTS = 24 };

/* `base + offset`; the word that was in memory there; or just `offset`. */
struct value {
    enum { VALUE_UNKNOWN, VALUE_SUM, VALUE_LOADED, VALUE_CONSTANT } kind : 8;
    uint8_t base;
    int32_t offset;
};

struct frame_run {
    uint64_t pc;
    struct value registers[REGISTER_COUNT];
    /* The words that the run has written. */
    struct frame_slot {
        struct value address;
        struct value content;
    } slots[FRAME_RUN_MAX_SLOTS];
    size_t slot_count;
    /* Bit N: a call was made with the stack pointer N bytes past alignment, taking its first value
     * as aligned. */
    uint16_t call_alignments;
    /* A saved register was restored, and nothing has been called since. */
    bool in_epilogue;
};

static inline struct value value_unknown(void)
{
    return (struct value){.kind = VALUE_UNKNOWN};
}

static inline struct value value_first(uint8_t number)
{
    return (struct value){.kind = VALUE_SUM, .base = number};
}

static inline bool value_equals(struct value one, struct value other)
{
    return one.kind != VALUE_UNKNOWN && one.kind == other.kind && one.base == other.base &&
           one.offset == other.offset;
}

static inline struct value value_plus(struct value value, int64_t amount)
{
    int64_t offset = 0;
    if (amount == 0)
        return value;
    if ((value.kind != VALUE_SUM && value.kind != VALUE_CONSTANT) ||
        __builtin_add_overflow(value.offset, amount, &offset) || offset < INT32_MIN / 2 ||
        offset > INT32_MAX / 2)
        return value_unknown();
    value.offset = (int32_t)offset;
    return value;
}

static inline bool value_is_from(struct value value, uint8_t base)
{
    return value.kind == VALUE_SUM && value.base == base;
}

bool frame_run_has_stored(const struct frame_run *run, struct value address);
struct value frame_run_load(const struct frame_run *run, struct value address);
void frame_run_store(struct frame_run *run, struct value address, struct value content);

/* For a run that has come to a return: where the value lies that register `number` has by then. */
struct saved_register frame_run_restored(const struct frame_run *run, uint8_t number,
                                         struct value cfa);
/* For a run from the function's start, at which the CFA is `entry_bytes` above the stack pointer:
 * where the value lies that register `number` had there. */
struct saved_register frame_run_saved(const struct frame_run *run, uint8_t number,
                                      int32_t entry_bytes);

/* Each CPU implements the rest. `next` is the instruction at `run->pc`. */

/* Does what `next` does to the registers and the stack. */
void frame_run_execute(struct frame_run *run, struct code_reader *code,
                       const struct instruction *next);
/* Whether `next` leaves the function, in a state that gives the rule for where the run began. */
bool frame_run_returns(const struct frame_run *run, struct code_reader *code,
                       const struct instruction *next, struct frame_rule *rule);
/* The rule for where a run from the function's start stands, if its state gives one. */
bool frame_run_describe(const struct frame_run *run, const struct frame_question *question,
                        struct frame_rule *rule);
/* Whether the jump at `address` goes to one of several cases, of which the first is behind it. */
bool frame_run_is_switch(struct code_reader *code, uint64_t address);
/* Whether `first` can be the first instruction that builds a frame. */
bool frame_run_begins_frame(struct code_reader *code, uint64_t address,
                            const struct instruction *first);
