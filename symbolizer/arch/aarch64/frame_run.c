/* At a function's start and at its return, the CFA is the stack pointer and the return address is
 * in x30. In between, GCC's frames look like this, while Clang puts the record at the top:
 *
 *         CFA ->  -------------------
 *                 locals
 *                 saved registers
 *                 x30                 the frame record
 *         x29 ->  caller's x29
 *          sp ->  outgoing arguments */
#include "symbolizer/arch/frame_run.h"

#include "symbolizer/arch/aarch64/fields.h"

enum {
    WORD_BYTES = 8,
    STACK_ALIGNMENT = 16,
    LINK = REGISTER_RETURN_ADDRESS,
    CHANGED_BY_CALL = (1U << REGISTER_X19) - 1,
};

static struct value get(const struct frame_run *run, uint8_t number)
{
    return number < REGISTER_PC ? run->registers[number] : value_unknown();
}

static bool is_in_stack(struct value address)
{
    return value_is_from(address, REGISTER_SP) || value_is_from(address, REGISTER_FP);
}

/* Constants matter because a large frame's size is loaded into a register. */
static struct value calculate(const struct frame_run *run, const struct instruction_fields *fields)
{
    struct value index = get(run, fields->index), old = get(run, fields->operand);
    switch (fields->operation) {
    case OPERATION_SIGNATURE:
        return old;
    case OPERATION_ADD:
        return value_plus(get(run, fields->base), fields->amount);
    case OPERATION_ADD_INDEX:
        return index.kind == VALUE_CONSTANT
                   ? value_plus(get(run, fields->base), index.offset * fields->amount)
                   : value_unknown();
    case OPERATION_CONSTANT:
        return value_plus((struct value){.kind = VALUE_CONSTANT}, fields->amount);
    case OPERATION_INSERT:
        return old.kind == VALUE_CONSTANT && fields->shift == 16 && old.offset >> 16 == 0
                   ? value_plus(old, fields->amount << 16)
                   : value_unknown();
    default:
        return value_unknown();
    }
}

static void forget(struct frame_run *run, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        run->registers[__builtin_ctz(registers)] = value_unknown();
}

static void transfer(struct frame_run *run, const struct instruction_fields *fields)
{
    const uint8_t operands[] = {fields->operand, fields->second};
    struct value base = get(run, fields->base), address = value_plus(base, fields->amount);
    bool is_followed = fields->index == INSTRUCTION_NO_REGISTER &&
                       fields->operand_bytes == WORD_BYTES && is_in_stack(address);
    if (fields->operation == OPERATION_LOAD)
        forget(run, fields->written);
    for (size_t i = 0; is_followed && i < sizeof(operands); i++) {
        struct value slot = value_plus(address, (int64_t)i * WORD_BYTES);
        if (operands[i] == INSTRUCTION_NO_REGISTER)
            continue;
        if (fields->operation == OPERATION_STORE) {
            frame_run_store(run, slot, run->registers[operands[i]]);
        } else {
            run->registers[operands[i]] = frame_run_load(run, slot);
            run->in_epilogue |= operands[i] == LINK;
        }
    }
    if (fields->step_register != INSTRUCTION_NO_REGISTER)
        run->registers[fields->base] = value_unknown();
    else if (fields->step)
        run->registers[fields->base] = value_plus(base, fields->step);
}

void frame_run_execute(struct frame_run *run, struct code_reader *code,
                       const struct instruction *next)
{
    struct instruction_fields fields = fields_at(code, run->pc);
    if (next->effect == EFFECT_CALL) {
        forget(run, CHANGED_BY_CALL | fields.written);
        run->in_epilogue = false;
    } else if (fields.operation == OPERATION_LOAD || fields.operation == OPERATION_STORE) {
        transfer(run, &fields);
    } else {
        struct value result = calculate(run, &fields);
        forget(run, fields.written);
        if (fields.operand != INSTRUCTION_NO_REGISTER)
            run->registers[fields.operand] = result;
    }
}

/* `adr; add; br`, as in HotSpot's copying routines and in GCC's code. */
bool frame_run_is_switch(struct code_reader *code, uint64_t address)
{
    struct instruction_fields jump = fields_at(code, address);
    struct instruction_fields sum = fields_at(code, address - INSTRUCTION_BYTES);
    struct instruction_fields table = fields_at(code, address - UINT64_C(2) * INSTRUCTION_BYTES);
    return jump.operation == OPERATION_JUMP && sum.operation == OPERATION_ADD_INDEX &&
           sum.operand == jump.base && table.operation == OPERATION_ADDRESS &&
           table.operand == sum.base;
}

/* A jump through a register may also be a `switch`. Linkers' stubs, and tail calls in code with
 * branch targets, go through x16 or x17. */
static bool is_tail_call(const struct frame_run *run, const struct instruction_fields *fields)
{
    return fields->operation == OPERATION_JUMP && fields->base != INSTRUCTION_NO_REGISTER &&
           (run->in_epilogue || fields->base == REGISTER_X16 || fields->base == REGISTER_X17);
}

bool frame_run_returns(const struct frame_run *run, struct code_reader *code,
                       const struct instruction *next, struct frame_rule *rule)
{
    if (next->effect != EFFECT_RETURN && next->effect != EFFECT_STOP)
        return false;
    struct instruction_fields fields = fields_at(code, run->pc);
    if (next->effect == EFFECT_STOP &&
        (!is_tail_call(run, &fields) || frame_run_is_switch(code, run->pc)))
        return false;
    uint8_t link = next->effect == EFFECT_RETURN ? fields.base : LINK;
    struct value cfa = run->registers[REGISTER_SP], target = run->registers[link];
    if (!is_in_stack(cfa) || cfa.offset < 0 || cfa.offset % STACK_ALIGNMENT)
        return false;
    *rule = (struct frame_rule){
        .kind = FRAME_RULE_OFFSET, .cfa_register = cfa.base, .cfa_offset = cfa.offset};
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++)
        rule->saved[i] = frame_run_restored(run, frame_rule_registers[i], cfa);

    /* A path through a call that never returns, into other code, ends with x30 unknown. */
    struct saved_register *saved = &rule->saved[FRAME_RULE_SAVED_PC];
    if (target.kind == VALUE_SUM && target.offset == 0) {
        *saved = (struct saved_register){.place = SAVED_IN_REGISTER, .base = target.base};
        return true;
    }
    *saved = frame_run_restored(run, link, cfa);
    return saved->place == SAVED_AT_REGISTER ||
           (saved->place == SAVED_AT_CFA && saved->offset < 0 && target.offset >= 0);
}

bool frame_run_describe(const struct frame_run *run, const struct frame_question *question,
                        struct frame_rule *rule)
{
    uint8_t base =
        value_is_from(run->registers[REGISTER_SP], REGISTER_SP) ? REGISTER_SP : REGISTER_FP;
    struct value position = run->registers[base];
    if (!value_is_from(position, REGISTER_SP) || position.offset > 0)
        return false;
    *rule = (struct frame_rule){
        .kind = FRAME_RULE_OFFSET, .cfa_register = base, .cfa_offset = -position.offset};
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++)
        rule->saved[i] = frame_run_saved(run, frame_rule_registers[i], 0);
    struct saved_register *saved = &rule->saved[FRAME_RULE_SAVED_PC];
    *saved = frame_run_saved(run, LINK, 0);
    if (saved->place == SAVED_UNCHANGED && question->interrupted)
        *saved = (struct saved_register){.place = SAVED_IN_REGISTER, .base = LINK};
    return saved->place == SAVED_AT_CFA || saved->place == SAVED_IN_REGISTER;
}

bool frame_run_begins_frame(struct code_reader *code, uint64_t address,
                            const struct instruction *first)
{
    enum { SIGN_MASK = 0xfffbf, SIGN_WITH_SP = 0x3233f };
    struct instruction_fields fields = fields_at(code, address);
    return (fields.operation == OPERATION_SIGNATURE && (fields.word & SIGN_MASK) == SIGN_WITH_SP) ||
           (first->effect == EFFECT_SET && first->operand == REGISTER_SP &&
            first->base == REGISTER_SP && first->amount < 0);
}
