#include "symbolizer/unwind/native_step.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    LOWEST_CODE_ADDRESS = CPU_SMALLEST_PAGE_BYTES,
    /* An address further than this above the stack pointer is not on the same stack. */
    MAX_FRAME_BYTES = 64 << 20,
    /* A frame pointer is only a guess, and gets less credit. */
    MAX_GUESSED_FRAME_BYTES = 1 << 20,
};

static enum native_step_result fail(enum cause *cause, enum cause why)
{
    *cause = why;
    return NATIVE_FAILED;
}

/* The result of needing the word at `address`, which the snapshot lacks. */
static enum native_step_result missing(const struct snapshot *snapshot, uint64_t address,
                                       enum cause *cause)
{
    uint64_t offset = address - snapshot->stack.address;
    if (offset < snapshot->stack.size + MAX_FRAME_BYTES)
        return NATIVE_BEYOND_COPY;
    return fail(cause, CAUSE_BAD_NATIVE_FRAME);
}

static enum native_step_result leave_signal_frame(const struct snapshot *snapshot,
                                                  struct walk_position *position, enum cause *cause)
{
    uint64_t stack_pointer = position->registers.value[REGISTER_SP];
    uint64_t address = stack_pointer + CPU_SIGNAL_REGISTERS_OFFSET;
    uint64_t saved[REGISTER_COUNT];
    if (!memory_copy_read(&snapshot->stack, address, saved, sizeof(saved)))
        return missing(snapshot, address, cause);
    struct registers interrupted;
    registers_from_signal(saved, &interrupted);
    uint64_t interrupted_sp = interrupted.value[REGISTER_SP];
    /* The handler ran on an alternate stack, and only that one was copied. */
    if (interrupted_sp <= stack_pointer || interrupted_sp - stack_pointer > MAX_FRAME_BYTES)
        return fail(cause, CAUSE_STACK_SWITCH);
    *position = (struct walk_position){interrupted, .interrupted = true};
    return NATIVE_STEPPED;
}

/* The caller's value of register `number`, where that is not simply in the copy of the frame. */
static bool recover(struct saved_register saved, unsigned number, uint64_t cfa,
                    const struct snapshot *snapshot, const struct registers *registers,
                    uint64_t *value)
{
    uint64_t address = cfa + (uint64_t)saved.offset;
    switch (saved.place) {
    case SAVED_AT_CFA:
        /* Compilers don't note each pop of an epilogue, and a copy may lack the red zone. */
        if (address >= registers->value[REGISTER_SP] || number == REGISTER_PC)
            return false;
        break;
    case SAVED_AT_REGISTER:
        /* Nor the pop of the frame pointer that a realigned frame's registers are found by. */
        if (saved.base == REGISTER_FP && registers_know(registers, REGISTER_FP) &&
            registers->value[REGISTER_FP] - registers->value[REGISTER_SP] >=
                cfa - registers->value[REGISTER_SP] &&
            number != REGISTER_PC)
            break;
        return registers_know(registers, saved.base) &&
               snapshot_stack_word(snapshot, registers->value[saved.base] + (uint64_t)saved.offset,
                                   value);
    case SAVED_IN_REGISTER:
        number = saved.base;
        break;
    default:
        return false;
    }
    if (!registers_know(registers, number))
        return false;
    *value = registers->value[number];
    return true;
}

/* Hand-written code may keep its return address in a scratch register while it calls a leaf that
 * leaves the register alone, as glibc's setjmp does. If the sample is in that leaf, this takes the
 * register from the sample. */
static bool take_parked_link(const struct frame_rule *rule, const struct snapshot *snapshot,
                             struct registers *registers)
{
    const struct registers *leaf = &snapshot->registers;
    struct saved_register parked = rule->saved[FRAME_RULE_SAVED_PC];
    uint64_t pc = registers->value[REGISTER_PC];
    if (parked.place != SAVED_IN_REGISTER || !registers_know(leaf, parked.base) ||
        !registers_know(leaf, REGISTER_RETURN_ADDRESS) ||
        leaf->value[REGISTER_SP] != registers->value[REGISTER_SP] ||
        CPU_RETURN_ADDRESS(leaf->value[REGISTER_RETURN_ADDRESS]) != pc ||
        CPU_RETURN_ADDRESS(leaf->value[parked.base]) == pc)
        return false;
    registers->value[parked.base] = leaf->value[parked.base];
    registers->known |= REGISTER_BIT(parked.base);
    return true;
}

static enum native_step_result leave_frame(const struct frame_rule *rule,
                                           const struct snapshot *snapshot,
                                           struct walk_position *position, enum cause *cause)
{
    struct registers *registers = &position->registers;
    if (!registers_know(registers, rule->cfa_register))
        return fail(cause, CAUSE_LOST_REGISTER);
    uint64_t cfa = registers->value[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    if (rule->kind == FRAME_RULE_INDIRECT) {
        uint64_t address = cfa;
        if (!snapshot_stack_word(snapshot, address, &cfa))
            return missing(snapshot, address, cause);
        cfa += (uint64_t)rule->cfa_addend;
    }
    /* Every step goes up the stack, so every walk ends. Only a leaf may have no frame at all: its
     * return address can be in a register, as vfork's always is. */
    bool is_leaf = position->interrupted ||
                   (CPU_HAS_LINK_REGISTER && take_parked_link(rule, snapshot, registers));
    uint64_t lowest = registers->value[REGISTER_SP] +
                      (is_leaf && !(rule->flags & FRAME_RULE_CALLER_INTERRUPTED) ? 0 : WORD_BYTES);
    if (cfa - lowest > MAX_FRAME_BYTES)
        return fail(cause, CAUSE_BAD_NATIVE_FRAME);

    uint64_t values[FRAME_RULE_SAVED_COUNT];
    uint64_t known = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < FRAME_RULE_SAVED_COUNT; i++) {
        unsigned number = frame_rule_registers[i];
        struct saved_register saved = rule->saved[i];
        values[i] = registers->value[number];
        if (saved.place == SAVED_UNCHANGED && number != REGISTER_PC)
            known |= registers->known & REGISTER_BIT(number);
        else if ((saved.place == SAVED_AT_CFA &&
                  snapshot_stack_word(snapshot, cfa + (uint64_t)saved.offset, &values[i])) ||
                 recover(saved, number, cfa, snapshot, registers, &values[i]))
            known |= REGISTER_BIT(number);
    }
    if (!(known & REGISTER_BIT(REGISTER_PC))) {
        return rule->saved[FRAME_RULE_SAVED_PC].place == SAVED_AT_CFA
                   ? missing(snapshot, cfa, cause)
                   : fail(cause, CAUSE_LOST_REGISTER);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < FRAME_RULE_SAVED_COUNT; i++)
        registers->value[frame_rule_registers[i]] = values[i];
    registers->value[REGISTER_PC] = CPU_RETURN_ADDRESS(values[FRAME_RULE_SAVED_PC]);
    registers->value[REGISTER_SP] = cfa;
    registers->known = known | REGISTER_BIT(REGISTER_SP);
    position->interrupted = rule->flags & FRAME_RULE_CALLER_INTERRUPTED;
    return NATIVE_STEPPED;
}

enum native_step_result native_step_by_rule(const struct frame_rule *rule,
                                            const struct snapshot *snapshot,
                                            struct walk_position *position, enum cause *cause)
{
    if ((rule->flags & FRAME_RULE_AFTER_CLONE) &&
        registers_know(&position->registers, REGISTER_RESULT) &&
        position->registers.value[REGISTER_RESULT] == 0)
        return NATIVE_ROOT;
    switch (rule->kind) {
    case FRAME_RULE_OFFSET:
    case FRAME_RULE_INDIRECT:
        return leave_frame(rule, snapshot, position, cause);
    case FRAME_RULE_ROOT:
        return NATIVE_ROOT;
    case FRAME_RULE_SIGNAL:
        return leave_signal_frame(snapshot, position, cause);
    case FRAME_RULE_STACK_SWITCH:
        return fail(cause, CAUSE_STACK_SWITCH);
    case FRAME_RULE_NO_CODE:
        return fail(cause, CAUSE_UNKNOWN_CODE);
    default:
        return fail(cause, CAUSE_NO_UNWIND_INFORMATION);
    }
}

/* A program starts with both of these cleared, and musl only jumps from there to its first frame.
 */
static bool is_before_first_call(const struct registers *caller)
{
    return CPU_HAS_LINK_REGISTER && !caller->value[REGISTER_PC] &&
           registers_know(caller, REGISTER_FP) && !caller->value[REGISTER_FP];
}

/* Follows `rule` if it leads to a place that a call returns to. A guessed rule must lead to known
 * code, while a described one may lead to generated code that the address space has yet to hear of.
 */
static enum native_step_result step_checked(struct address_space *space,
                                            const struct frame_rule *rule,
                                            const struct snapshot *snapshot,
                                            struct walk_position *position, enum cause *cause)
{
    bool guessed = rule->flags & FRAME_RULE_INFERRED;
    const struct walk_position callee = *position;
    enum native_step_result result = native_step_by_rule(rule, snapshot, position, cause);
    if (result == NATIVE_STEPPED && is_before_first_call(&position->registers)) {
        *position = callee;
        return NATIVE_ROOT;
    }
    if (result == NATIVE_STEPPED) {
        uint64_t pc = position->registers.value[REGISTER_PC];
        unsigned kind = address_space_rule(space, pc, position->interrupted)->kind;
        if (kind == FRAME_RULE_NO_CALL || (kind == FRAME_RULE_NO_CODE && guessed) ||
            pc < LOWEST_CODE_ADDRESS || pc > INT64_MAX) {
            *position = callee;
            return fail(cause, guessed ? CAUSE_NO_UNWIND_INFORMATION : CAUSE_BAD_NATIVE_FRAME);
        }
    }
    if (result == NATIVE_BEYOND_COPY && guessed && !snapshot->stack_cut)
        return fail(cause, CAUSE_NO_UNWIND_INFORMATION);
    return result;
}

static bool may_be_return_address(struct address_space *space, uint64_t address)
{
    unsigned kind = address_space_rule(space, CPU_RETURN_ADDRESS(address), false)->kind;
    return kind != FRAME_RULE_NO_CODE && kind != FRAME_RULE_NO_CALL;
}

/* Whether a word from `start` up to `end` is a return address in code that has unwind tables.
 * Others do not count, since a JIT's frames are full of stale ones into its own code and built-ins.
 */
static bool holds_caller_in_file(struct address_space *space, const struct snapshot *snapshot,
                                 uint64_t start, uint64_t end)
{
    uint64_t word = 0;
    for (uint64_t address = start; address < end && snapshot_stack_word(snapshot, address, &word);
         address += WORD_BYTES) {
        const struct frame_rule *rule = address_space_rule(space, CPU_RETURN_ADDRESS(word), false);
        if ((rule->kind == FRAME_RULE_OFFSET || rule->kind == FRAME_RULE_INDIRECT) &&
            !(rule->flags & FRAME_RULE_INFERRED))
            return true;
    }
    return false;
}

/* Whether the code may have no frame yet or any more, given the word on top of the stack and the
 * place of the record that would be followed. */
static bool may_be_frameless(struct address_space *space, const struct snapshot *snapshot,
                             const struct walk_position *position, uint64_t top, uint64_t record)
{
    if (!CPU_HAS_LINK_REGISTER)
        return may_be_return_address(space, top);
    if (!position->interrupted)
        return false;
    uint64_t saved = 0, returning = position->registers.value[REGISTER_RETURN_ADDRESS];
    snapshot_stack_word(snapshot, record + WORD_BYTES, &saved);
    return !registers_know(&position->registers, REGISTER_RETURN_ADDRESS) ||
           (CPU_RETURN_ADDRESS(returning) != CPU_RETURN_ADDRESS(saved) &&
            may_be_return_address(space, returning));
}

/* The caller's frame pointer and the return address lie where `base` points. */
static struct frame_rule frame_record_at(uint8_t base)
{
    struct frame_rule rule = frame_rule_at_offset(base, 2 * WORD_BYTES);
    rule.flags = FRAME_RULE_INFERRED;
    rule.saved[FRAME_RULE_SAVED_FP] = (struct saved_register){SAVED_AT_CFA, 0, -2 * WORD_BYTES};
    for (size_t i = FRAME_RULE_SAVED_FP + 1; i < FRAME_RULE_SAVED_COUNT; i++)
        rule.saved[i].place = SAVED_LOST;
    return rule;
}

/* Whether a record from `start` on also leads to `frame_pointer`. Then the one that was followed
 * may be stale, or the caller may not have set the frame pointer. */
static bool holds_other_record(struct address_space *space, const struct snapshot *snapshot,
                               uint64_t start, uint64_t frame_pointer)
{
    uint64_t record[2];
    for (uint64_t address = start; address < frame_pointer; address += WORD_BYTES) {
        if (!memory_copy_read(&snapshot->stack, address, record, sizeof(record)) ||
            (record[0] == frame_pointer && may_be_return_address(space, record[1])))
            return true;
    }
    return false;
}

/* Where a function saves the return address itself, it may do so anywhere in its frame. Then the
 * step over that record gives only the least that the caller's stack pointer can be. If the
 * caller's rule needs the true one, the place of its own record tells it. */
static bool settle_stack_pointer(struct address_space *space, const struct snapshot *snapshot,
                                 struct registers *caller)
{
    if (!CPU_HAS_LINK_REGISTER)
        return true;
    const struct frame_rule *rule = address_space_rule(space, caller->value[REGISTER_PC], false);
    if (rule->kind != FRAME_RULE_OFFSET || rule->cfa_register != REGISTER_SP)
        return true;
    struct saved_register record = rule->saved[FRAME_RULE_SAVED_FP];
    uint64_t least = caller->value[REGISTER_SP];
    uint64_t stack_pointer =
        caller->value[REGISTER_FP] - (uint64_t)record.offset - (uint64_t)rule->cfa_offset;
    caller->value[REGISTER_SP] = stack_pointer;
    return record.place == SAVED_AT_CFA && stack_pointer - least <= MAX_GUESSED_FRAME_BYTES &&
           !holds_other_record(space, snapshot, least, caller->value[REGISTER_FP]);
}

static enum native_step_result step_over_record(struct address_space *space, uint8_t base,
                                                const struct snapshot *snapshot,
                                                struct walk_position *position, enum cause *cause)
{
    struct frame_rule rule = frame_record_at(base);
    struct walk_position caller = *position;
    enum native_step_result result = step_checked(space, &rule, snapshot, &caller, cause);
    if (result != NATIVE_STEPPED && result != NATIVE_ROOT)
        return result;
    /* Two zeros are no proof where the place itself is a guess. */
    if (result == NATIVE_ROOT || !settle_stack_pointer(space, snapshot, &caller.registers))
        return fail(cause, CAUSE_NO_UNWIND_INFORMATION);
    *position = caller;
    return NATIVE_STEPPED;
}

/* /proc tells only the pc and the stack pointer of a sleeping thread, and the function that made
 * the system call often has no frame. Its caller's record is then on top of the stack, unless that
 * one keeps something below it. */
static bool skip_caller(struct address_space *space, const struct frame_rule *rule,
                        const struct snapshot *snapshot, struct walk_position *position)
{
    struct walk_position caller = *position;
    enum cause ignored = CAUSE_NONE;
    caller.registers.value[REGISTER_SP] += (uint64_t)rule->cfa_offset;
    if (rule->cfa_register != REGISTER_SP ||
        step_over_record(space, REGISTER_SP, snapshot, &caller, &ignored) != NATIVE_STEPPED ||
        address_space_rule(space, caller.registers.value[REGISTER_PC], false)->kind !=
            FRAME_RULE_OFFSET)
        return false;
    *position = caller;
    return true;
}

static enum native_step_result follow_frame_pointer(struct address_space *space,
                                                    const struct snapshot *snapshot,
                                                    struct walk_position *position,
                                                    enum cause *cause)
{
    uint64_t frame_pointer = position->registers.value[REGISTER_FP];
    uint64_t stack_pointer = position->registers.value[REGISTER_SP];
    uint64_t top = 0;
    if (!snapshot_stack_word(snapshot, stack_pointer, &top) && snapshot->stack_cut)
        return missing(snapshot, stack_pointer, cause);
    bool just_pushed = position->interrupted && top == frame_pointer;
    /* Without a frame, the frame pointer would skip the caller. The return address that suggests
     * so may also be a stale one: there is no telling. */
    if (!registers_know(&position->registers, REGISTER_FP) || frame_pointer % WORD_BYTES != 0 ||
        frame_pointer - stack_pointer > MAX_GUESSED_FRAME_BYTES ||
        may_be_frameless(space, snapshot, position, top,
                         just_pushed ? stack_pointer : frame_pointer))
        return fail(cause, CAUSE_NO_UNWIND_INFORMATION);
    /* Then the frame pointer is likely that caller's, or an earlier one's, and the code has none.
     */
    if (!just_pushed && holds_caller_in_file(space, snapshot, stack_pointer, frame_pointer))
        return fail(cause, CAUSE_NO_UNWIND_INFORMATION);
    return step_over_record(space, just_pushed ? REGISTER_SP : REGISTER_FP, snapshot, position,
                            cause);
}

enum native_step_result native_step(struct address_space *space, const struct snapshot *snapshot,
                                    struct walk_position *position, enum cause *cause)
{
    const struct frame_rule *rule =
        address_space_rule(space, position->registers.value[REGISTER_PC], position->interrupted);
    if (rule->kind == FRAME_RULE_NONE)
        return follow_frame_pointer(space, snapshot, position, cause);
    if (CPU_HAS_LINK_REGISTER && position->interrupted &&
        rule->saved[FRAME_RULE_SAVED_PC].place == SAVED_IN_REGISTER &&
        !registers_know(&position->registers, REGISTER_RETURN_ADDRESS))
        return skip_caller(space, rule, snapshot, position) ? NATIVE_SKIPPED_CALLER
                                                            : fail(cause, CAUSE_LOST_REGISTER);
    return step_checked(space, rule, snapshot, position, cause);
}
