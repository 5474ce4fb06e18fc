/* A call pushes the return address, so at a function's start and at its return the CFA is one word
 * above the stack pointer. Only that and the callee-saved registers are followed. */
#include "symbolizer/arch/frame_run.h"

enum { WORD_BYTES = 8, CALL_ALIGNMENT = 16 };

static bool is_followed(uint8_t number)
{
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++) {
        if (frame_rule_registers[i] == number)
            return true;
    }
    return number == REGISTER_SP;
}

static struct value get(const struct frame_run *run, uint8_t number)
{
    return is_followed(number) ? run->registers[number] : value_unknown();
}

static void set(struct frame_run *run, uint8_t number, struct value value)
{
    if (is_followed(number))
        run->registers[number] = value;
}

static void pop(struct frame_run *run, uint8_t number)
{
    struct value top = run->registers[REGISTER_SP];
    run->registers[REGISTER_SP] = value_plus(top, WORD_BYTES);
    set(run, number, frame_run_load(run, top));
    run->in_epilogue |= is_followed(number);
}

static uint16_t alignment_bit(int32_t offset)
{
    return 1U << ((uint32_t)offset % CALL_ALIGNMENT);
}

void frame_run_execute(struct frame_run *run, struct code_reader *code,
                       const struct instruction *next)
{
    (void)code;
    struct value *stack_pointer = &run->registers[REGISTER_SP];
    struct value address = value_plus(get(run, next->base), next->amount);
    switch (next->effect) {
    case EFFECT_PUSH:
        frame_run_store(run, value_plus(*stack_pointer, -WORD_BYTES), get(run, next->operand));
        *stack_pointer = value_plus(*stack_pointer, -WORD_BYTES);
        break;
    case EFFECT_POP:
        pop(run, next->operand);
        break;
    case EFFECT_LEAVE:
        *stack_pointer = run->registers[REGISTER_FP];
        pop(run, REGISTER_FP);
        break;
    case EFFECT_SET:
    case EFFECT_CLOBBER:
        set(run, next->operand, address);
        break;
    case EFFECT_LOAD:
        set(run, next->operand, frame_run_load(run, address));
        break;
    case EFFECT_STORE:
        frame_run_store(run, address, get(run, next->operand));
        break;
    case EFFECT_CALL:
        run->in_epilogue = false;
        if (value_is_from(*stack_pointer, REGISTER_SP))
            run->call_alignments |= alignment_bit(stack_pointer->offset);
        break;
    default:
        break;
    }
}

bool frame_run_returns(const struct frame_run *run, struct code_reader *code,
                       const struct instruction *next, struct frame_rule *rule)
{
    (void)code;
    struct value top = run->registers[REGISTER_SP];
    /* At the end of an epilogue a jump is a tail call, and a pop takes the return address in order
     * to drop the arguments behind it. */
    bool frame_is_gone = value_equals(top, value_plus(value_first(REGISTER_FP), WORD_BYTES));
    bool leaves = next->effect == EFFECT_STOP ||
                  (frame_is_gone && next->effect == EFFECT_POP && !is_followed(next->operand));
    if (next->effect != EFFECT_RETURN && !(run->in_epilogue && leaves))
        return false;
    if (frame_run_load(run, top).kind != VALUE_LOADED || frame_run_has_stored(run, top) ||
        top.offset < 0)
        return false;
    /* Calls are made with the stack aligned like the CFA. A path that breaks this has run through a
     * call that never returns, into other code. */
    if (top.base == REGISTER_SP && (run->call_alignments & ~alignment_bit(top.offset + WORD_BYTES)))
        return false;
    struct value cfa = value_plus(top, WORD_BYTES);
    *rule = frame_rule_at_offset(cfa.base, cfa.offset);
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++)
        rule->saved[i] = frame_run_restored(run, frame_rule_registers[i], cfa);
    return true;
}

bool frame_run_describe(const struct frame_run *run, const struct frame_question *question,
                        struct frame_rule *rule)
{
    struct value entry = value_first(REGISTER_SP);
    struct value top = run->registers[REGISTER_SP];
    struct value frame = run->registers[REGISTER_FP];
    if (frame_run_has_stored(run, entry))
        return false;
    if (value_equals(frame, value_plus(entry, -WORD_BYTES)) &&
        value_equals(frame_run_load(run, frame), value_first(REGISTER_FP)))
        *rule = frame_rule_at_offset(REGISTER_FP, 2 * WORD_BYTES);
    else if (value_is_from(top, REGISTER_SP) && top.offset <= 0 &&
             (question->function_start || (WORD_BYTES - top.offset) % CALL_ALIGNMENT == 0))
        *rule = frame_rule_at_offset(REGISTER_SP, WORD_BYTES - top.offset);
    else
        return false;
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++)
        rule->saved[i] = frame_run_saved(run, frame_rule_registers[i], WORD_BYTES);
    return true;
}

/* The cases are listed in a table of data. */
bool frame_run_is_switch(struct code_reader *code, uint64_t address)
{
    (void)code;
    (void)address;
    return false;
}

bool frame_run_begins_frame(struct code_reader *code, uint64_t address,
                            const struct instruction *first)
{
    (void)code;
    (void)address;
    bool pushes = first->effect == EFFECT_PUSH && first->operand != INSTRUCTION_NO_REGISTER;
    return pushes || (first->effect == EFFECT_SET && first->operand == REGISTER_SP &&
                      first->base == REGISTER_SP && first->amount < 0);
}
