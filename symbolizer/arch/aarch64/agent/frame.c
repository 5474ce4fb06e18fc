#include "symbolizer/arch/aarch64/encoding.h"
#include "symbolizer/arch/agent_frame.h"

#include <stddef.h>
#include <ucontext.h>

enum {
    NONE = INSTRUCTION_NO_REGISTER,
    LINK = REGISTER_RETURN_ADDRESS,
    /* The last stack pointer is 0 unless the frame is calling a method. */
    LAST_SP_SLOT = CPU_INTERPRETED_LAST_SP / 8,
    FIXED_SLOTS = 8,
};

struct interrupted frame_interrupted(const void *signal_context)
{
    const mcontext_t *machine = &((const ucontext_t *)signal_context)->uc_mcontext;
    return (struct interrupted){machine->pc, machine->sp, machine->regs[REGISTER_FP],
                                machine->regs[LINK]};
}

static struct instruction_fields instruction_at(uintptr_t pc)
{
    struct instruction_fields fields;
    instruction_read_fields((const uint8_t *)pc, INSTRUCTION_BYTES, &fields);
    return fields;
}

/* The frame pointer is set a few instructions before `stp xzr, SENDER_SP, [sp, #n]` fills the last
 * slots. Until then they hold what an earlier frame left. */
static bool is_filling_frame(uintptr_t pc)
{
    enum { INSTRUCTION_LIMIT = 8 };
    for (size_t i = 0; i < INSTRUCTION_LIMIT; i++) {
        struct instruction_fields next = instruction_at(pc + i * INSTRUCTION_BYTES);
        if (next.operation >= OPERATION_CALL)
            return false;
        if (next.operation == OPERATION_STORE && next.base == REGISTER_SP && next.operand == NONE &&
            next.second != NONE)
            return true;
    }
    return false;
}

bool frame_is_whole_interpreted(const struct interrupted *at, uintptr_t stack_base)
{
    return at->fp % sizeof(uintptr_t) == 0 && at->fp < stack_base &&
           at->fp >= at->sp + FIXED_SLOTS * sizeof(uintptr_t) &&
           ((const uintptr_t *)at->fp)[LAST_SP_SLOT] == 0 && !is_filling_frame(at->pc);
}

/* A way along the code ahead of an interrupted instruction. */
struct scan {
    uintptr_t pc;
    /* How far the stack pointer has gone up. */
    int64_t rise;
    size_t calls;
    size_t instructions;
};

enum verdict { UNDECIDED, FRAME_ON_TOP, FRAME_NOT_ON_TOP };

static bool moves_frame_record(const struct instruction_fields *instruction,
                               enum operation operation)
{
    return instruction->operation == operation && instruction->base == REGISTER_SP &&
           instruction->operand == REGISTER_FP && instruction->second == LINK;
}

static enum verdict move_sp(struct scan *scan, int64_t amount)
{
    scan->rise += amount;
    return scan->rise > 0 ? FRAME_NOT_ON_TOP : UNDECIDED;
}

/* The epilogue is `ldp x29, x30, [sp, #n]; add sp, sp, size`. That of a large frame is
 * `add sp, sp, size; ldp x29, x30, [sp], #16`. */
static enum verdict change_sp(struct scan *scan, const struct instruction_fields *next)
{
    bool is_sum = next->operation == OPERATION_ADD || next->operation == OPERATION_ADD_INDEX;
    if (is_sum && next->base == REGISTER_SP && next->amount > 0) {
        struct instruction_fields after = instruction_at(scan->pc);
        if (moves_frame_record(&after, OPERATION_LOAD) && after.step)
            return FRAME_ON_TOP;
    }
    if (next->operation == OPERATION_ADD && next->base == REGISTER_SP)
        return move_sp(scan, next->amount);
    return next->step ? move_sp(scan, next->step) : FRAME_NOT_ON_TOP;
}

/* Code that saves or passes on its return address, or leaves for good, has no frame. But it gets
 * there within a few instructions: after more, this is a slow path of a method that has one. */
static enum verdict meet_frameless_code(const struct scan *scan)
{
    enum { FRAMELESS_INSTRUCTION_LIMIT = 12 };
    return scan->instructions < FRAMELESS_INSTRUCTION_LIMIT && !scan->calls ? FRAME_NOT_ON_TOP
                                                                            : FRAME_ON_TOP;
}

static enum verdict follow(struct scan *scan, const struct instruction_fields *next)
{
    switch (next->operation) {
    case OPERATION_CALL: /* A slow path makes one. */
        return scan->calls++ ? FRAME_ON_TOP : UNDECIDED;
    case OPERATION_JUMP:
        if (next->base != NONE)
            return meet_frameless_code(scan);
        scan->pc += next->amount - INSTRUCTION_BYTES;
        return UNDECIDED;
    case OPERATION_RETURN: /* With no epilogue before it. */
        return FRAME_NOT_ON_TOP;
    case OPERATION_TRAP:
        return FRAME_ON_TOP;
    case OPERATION_STORE:
        if (next->base == REGISTER_SP && (next->operand == LINK || next->second == LINK))
            return meet_frameless_code(scan);
        break;
    case OPERATION_LOAD:
        if (moves_frame_record(next, OPERATION_LOAD) && !next->step)
            return FRAME_ON_TOP;
        break;
    case OPERATION_ADD:
        if (next->base == LINK && !next->amount)
            return meet_frameless_code(scan);
        break;
    default:
        break;
    }
    return next->written >> REGISTER_SP & 1 ? change_sp(scan, next) : UNDECIDED;
}

/* Whether the code ahead gives back stack that it has not taken. Every blob ends in a jump, a
 * return or a trap, and a direct jump leads to code, which keeps the scan within the code cache.
 * Data may follow a call that never returns, so no jump is taken after one. */
static bool owes_stack(uintptr_t pc)
{
    /* String.indexOf keeps a table on the stack for nearly as long. */
    enum { INSTRUCTION_LIMIT = 128, JUMP_LIMIT_BYTES = 32 };
    struct scan scan = {.pc = pc};
    enum verdict verdict = UNDECIDED;
    for (; verdict == UNDECIDED && scan.instructions < INSTRUCTION_LIMIT; scan.instructions++) {
        struct instruction_fields next = instruction_at(scan.pc);
        scan.pc += INSTRUCTION_BYTES;
        if (scan.calls && next.operation == OPERATION_JUMP &&
            (uint64_t)next.amount > JUMP_LIMIT_BYTES)
            return false;
        verdict = follow(&scan, &next);
    }
    return verdict == FRAME_NOT_ON_TOP;
}

/* Between `stp x29, x30, [sp, #-16]!` and the subtraction for a large frame. The JVM knows of that
 * only at a method's usual entry. */
static bool is_in_prologue(uintptr_t pc)
{
    enum { INSTRUCTION_LIMIT = 4 };
    for (size_t i = 1; i <= INSTRUCTION_LIMIT; i++) {
        struct instruction_fields before = instruction_at(pc - i * INSTRUCTION_BYTES);
        if (before.written >> REGISTER_SP & 1)
            return moves_frame_record(&before, OPERATION_STORE);
    }
    return false;
}

/* Where a method's last PcDesc ends, AsyncGetCallTrace gives the inlined methods of the instruction
 * before. That is mostly the epilogue's first. */
static bool begins_epilogue(uintptr_t pc)
{
    struct instruction_fields first = instruction_at(pc);
    return moves_frame_record(&first, OPERATION_LOAD);
}

bool frame_is_whole_compiled(const struct interrupted *at)
{
    return !is_in_prologue(at->pc) && !begins_epilogue(at->pc) && !owes_stack(at->pc);
}
