/* The look-ahead's model of arm64 instructions, and of the ways in which HotSpot's code leaves. */
#include "symbolizer/arch/aarch64/encoding.h"
#include "symbolizer/arch/lookahead_run.h"

#include <sys/param.h>

enum {
    WORD = 8,
    NONE = INSTRUCTION_NO_REGISTER,
    LINK = REGISTER_RETURN_ADDRESS,
    STACK_ALIGNMENT = 16,
    /* The fixed part of an interpreted frame lies this close below x29. */
    INTERPRETED_FRAME_BYTES = 10 * WORD,
    PAST_LIMIT = 16,
    /* x0 to x18. */
    CALL_CLOBBERS = 0x7ffff,
};

/* HotSpot's uses of registers. */
enum {
    EXCEPTION_PC = 3,
    SECOND_SCRATCH = 9,
    EXPRESSION_STACK = 20,
    THREAD = 28,
    /* The interpreter's entries for Math.sin and its like keep their return address in one. */
    OLD_MATH_RETURN = 19,
    MATH_RETURN = 23,
};

/* `dcps1`, written over the entry of a method that must no longer be entered. */
static const uint32_t NOT_ENTRANT = 0xd4bbd5a1;

/* What a jump or a constant takes several instructions to say, the run may have begun in the middle
 * of. So these are read from the code in front of an instruction, and not from the machine. */
struct past {
    uint64_t start;
    size_t count;
    uint8_t bytes[PAST_LIMIT * INSTRUCTION_BYTES];
};

static struct past past_of(const struct run *run)
{
    const struct lookahead_code *code = run->code;
    uint64_t end = run->pc - INSTRUCTION_BYTES;
    struct past past = {.count = MIN((end - code->start) / INSTRUCTION_BYTES, PAST_LIMIT)};
    past.start = end - past.count * INSTRUCTION_BYTES;
    if (code->memory.read(code->memory.context, past.start, past.bytes, end - past.start) != 0)
        past.count = 0;
    return past;
}

/* Goes back to the last instruction that wrote the register, unless a call or jump comes first. */
static bool find_writer(struct past *past, uint8_t number, struct instruction_fields *writer)
{
    while (past->count) {
        past->count--;
        instruction_read_fields(past->bytes + past->count * INSTRUCTION_BYTES, INSTRUCTION_BYTES,
                                writer);
        if (writer->operation >= OPERATION_CALL && writer->operation != OPERATION_BRANCH)
            return false;
        if (writer->written >> number & 1 && writer->operation != OPERATION_SIGNATURE)
            return true;
    }
    return false;
}

static bool find_last_writer(const struct run *run, uint8_t number,
                             struct instruction_fields *writer)
{
    struct past past = past_of(run);
    return find_writer(&past, number, writer);
}

/* As made by `mov` and some `movk`, by `adr`, or by `adrp` and `add`. */
static bool find_constant(const struct run *run, uint8_t number, uint64_t *value)
{
    struct past past = past_of(run);
    struct instruction_fields writer;
    uint64_t inserted = 0, inserted_mask = 0, added = 0;
    while (find_writer(&past, number, &writer)) {
        uint64_t address = past.start + past.count * INSTRUCTION_BYTES;
        switch (writer.operation) {
        case OPERATION_INSERT:
            inserted |= (uint64_t)writer.amount << writer.shift & ~inserted_mask;
            inserted_mask |= UINT64_C(0xffff) << writer.shift;
            continue;
        case OPERATION_ADD:
            if (writer.base != number || inserted_mask)
                return false;
            added += writer.amount;
            continue;
        case OPERATION_CONSTANT:
            address = 0;
            break;
        case OPERATION_PAGE:
            address &= -4096;
            break;
        case OPERATION_ADDRESS:
            break;
        default:
            return false;
        }
        *value = (((address + writer.amount) & ~inserted_mask) | inserted) + added;
        return true;
    }
    return false;
}

static struct expression unknown(void)
{
    return expression_of(REGISTER_COUNT);
}

static bool leads_to_stack(uint8_t number)
{
    return number == REGISTER_SP || number == REGISTER_FP;
}

static void assign(struct run *run, uint8_t number, struct expression value)
{
    if (number == NONE)
        return;
    bool needs_identity = value.base == REGISTER_COUNT && leads_to_stack(number);
    run->machine->registers[number] = needs_identity ? run_unknown(run) : value;
}

static void forget(struct run *run, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        assign(run, __builtin_ctz(registers), unknown());
}

/* Only the stack pointer is ever moved by a constant in a register. */
static struct expression plus_register(const struct run *run, uint8_t base, uint8_t index,
                                       int64_t factor)
{
    uint64_t value;
    if (base != REGISTER_SP || !find_constant(run, index, &value))
        return unknown();
    return expression_plus(run->machine->registers[base], (int64_t)(value * factor));
}

/* The stack pointer is always aligned. Any other value that becomes one is either a copy of one, or
 * the start of a frame that is left by another way. */
static struct expression aligned(struct expression value)
{
    if (value.base == REGISTER_SP && !value.loads)
        value.offsets[0] &= -STACK_ALIGNMENT;
    return value;
}

/* A stub that a signal or an exception leads to has no return address until it takes one from the
 * JavaThread. Any other new one is a handler, or lies behind a poll: the old one says more. */
static enum progress replace_return_address(const struct run *run, uint8_t source)
{
    struct instruction_fields writer;
    bool is_first = find_last_writer(run, source, &writer) && writer.operation == OPERATION_LOAD &&
                    writer.base == THREAD;
    return is_first ? DEAD_END : GOES_ON;
}

static enum progress store(struct run *run, const struct instruction_fields *instruction,
                           struct expression address)
{
    struct lookahead *machine = run->machine;
    const uint8_t sources[] = {instruction->operand, instruction->second};
    if (!leads_to_stack(instruction->base) || instruction->operand_bytes != WORD)
        return GOES_ON;
    if (instruction->base == REGISTER_FP && instruction->amount == WORD && sources[0] != NONE &&
        !run->code->is_method)
        return replace_return_address(run, sources[0]);
    for (size_t i = 0; i < sizeof(sources); i++) {
        if (sources[i] != NONE && run_store(machine, expression_plus(address, (int64_t)i * WORD),
                                            machine->registers[sources[i]]) != GOES_ON)
            return DEAD_END;
    }
    return GOES_ON;
}

static void load(struct run *run, const struct instruction_fields *instruction,
                 struct expression address)
{
    const uint8_t targets[] = {instruction->operand, instruction->second};
    for (size_t i = 0; i < sizeof(targets); i++) {
        struct expression place = expression_plus(address, (int64_t)i * WORD);
        if (instruction->operand_bytes != WORD)
            assign(run, targets[i], unknown());
        else if (leads_to_stack(instruction->base))
            assign(run, targets[i], run_load(run->machine, place));
        else
            assign(run, targets[i], expression_load(place));
    }
}

static enum progress transfer(struct run *run, const struct instruction_fields *instruction)
{
    uint8_t number = instruction->base;
    struct expression base = number == NONE ? unknown() : run->machine->registers[number];
    struct expression address =
        instruction->index == NONE ? expression_plus(base, instruction->amount) : unknown();
    enum progress progress = GOES_ON;
    if (instruction->operation == OPERATION_LOAD)
        load(run, instruction, address);
    else
        progress = store(run, instruction, address);
    if (instruction->step_register != NONE)
        assign(run, number, plus_register(run, number, instruction->step_register, 1));
    else if (instruction->step)
        assign(run, number, expression_plus(base, instruction->step));
    return progress;
}

static enum progress move_data(struct run *run, const struct instruction_fields *instruction)
{
    const struct expression *registers = run->machine->registers;
    uint8_t operand = instruction->operand, base = instruction->base;
    switch (instruction->operation) {
    case OPERATION_LOAD:
    case OPERATION_STORE:
        return transfer(run, instruction);
    case OPERATION_ADD:
        /* A virtual thread goes back to its carrier's frames. Until then it has its own. */
        if (operand == REGISTER_SP && registers[base].base == THREAD)
            return DEAD_END;
        assign(run, operand, expression_plus(registers[base], instruction->amount));
        return GOES_ON;
    case OPERATION_ADD_INDEX:
        assign(run, operand,
               operand == REGISTER_SP
                   ? plus_register(run, base, instruction->index, instruction->amount)
                   : unknown());
        return GOES_ON;
    case OPERATION_AND:
        assign(run, operand,
               instruction->amount == -STACK_ALIGNMENT ? aligned(registers[base]) : unknown());
        return GOES_ON;
    case OPERATION_SIGNATURE:
        return GOES_ON;
    default:
        forget(run, instruction->written);
        return GOES_ON;
    }
}

/* Every way out ends with the return address in the link register. */
static enum progress leave_by(struct run *run, uint8_t return_address, enum lookahead_end end)
{
    run->machine->registers[LINK] = run->machine->registers[return_address];
    return run_arrive(run, end);
}

static bool is_sum_of_registers(const struct instruction_fields *instruction)
{
    return (instruction->word & 0x1f000000) == 0x0b000000;
}

static enum progress jump_through(struct run *run, uint8_t number)
{
    const struct lookahead_code *code = run->code;
    struct instruction_fields writer;
    uint64_t target;
    if (number == LINK ||
        (code->is_interpreter && (number == MATH_RETURN || number == OLD_MATH_RETURN)))
        return leave_by(run, number, LOOKAHEAD_RETURN);
    /* A direct jump reaches only 128 MB. */
    if (find_constant(run, number, &target))
        return run_jump(run, target);

    bool has_writer = find_last_writer(run, number, &writer);
    bool is_loaded = has_writer && writer.operation == OPERATION_LOAD;
    if (is_loaded && writer.base == NONE) /* A trampoline. */
        return run_arrive(run, LOOKAHEAD_DIRECT_JUMP);
    /* To the next bytecode, or to the handler that the runtime has found for an exception. */
    if (code->is_interpreter && ((is_loaded && writer.index != NONE) || number == REGISTER_RESULT))
        return run_arrive(run, LOOKAHEAD_FRAME_IN_USE);
    if (code->is_method)
        return DEAD_END;
    if (has_writer && is_sum_of_registers(&writer)) /* Into the unrolled loop that follows. */
        return GOES_ON;

    run->machine->target = number;
    /* C2's exceptions go to their handler with the return address popped into x3. */
    bool passes_exception =
        find_last_writer(run, REGISTER_FP, &writer) && writer.second == EXCEPTION_PC;
    return leave_by(run, passes_exception ? EXCEPTION_PC : LINK, LOOKAHEAD_INDIRECT_JUMP);
}

static enum progress call(struct run *run)
{
    const struct lookahead_code *code = run->code;
    if (code->is_method && code->is_described_call(code->memory.context, run->pc))
        return run_arrive(run, LOOKAHEAD_USUAL_FRAME);
    forget(run, CALL_CLOBBERS | 1U << LINK);
    return GOES_ON;
}

static enum progress execute(struct run *run, const struct instruction_fields *instruction)
{
    uint64_t target = run->pc - INSTRUCTION_BYTES + instruction->amount;
    switch (instruction->operation) {
    case OPERATION_BRANCH:
        run_branch(run, target);
        return GOES_ON;
    case OPERATION_JUMP:
        if (instruction->base != NONE)
            return jump_through(run, instruction->base);
        /* A jump to itself is one that had not been bound yet when the code was copied. */
        return instruction->amount ? run_jump(run, target) : run_arrive(run, LOOKAHEAD_DIRECT_JUMP);
    case OPERATION_CALL:
        return call(run);
    case OPERATION_RETURN:
        return leave_by(run, instruction->base, LOOKAHEAD_RETURN);
    case OPERATION_TRAP:
        return instruction->word == NOT_ENTRANT ? run_arrive(run, LOOKAHEAD_DIRECT_JUMP) : DEAD_END;
    default:
        return move_data(run, instruction);
    }
}

/* A frame's slots are filled in no order. The last that a walk needs is the caller's stack pointer,
 * by `stp xzr, SENDER_SP, [sp, #n]`. */
static enum progress watch_interpreter(struct run *run,
                                       const struct instruction_fields *instruction)
{
    bool stores = instruction->operation == OPERATION_STORE;
    if (stores && instruction->base == REGISTER_SP && instruction->operand == NONE &&
        instruction->second == run->machine->sender_sp && !instruction->step)
        return run_arrive(run, LOOKAHEAD_FRAME_BEGUN);
    if ((stores || instruction->operation == OPERATION_LOAD) && instruction->base == REGISTER_FP &&
        instruction->amount < 0 && instruction->amount >= -INTERPRETED_FRAME_BYTES)
        return run_arrive(run, LOOKAHEAD_FRAME_IN_USE);
    return GOES_ON;
}

enum progress run_instruction(struct run *run, const uint8_t *bytes, size_t size)
{
    struct instruction_fields instruction;
    if (run->pc % INSTRUCTION_BYTES || !instruction_read_fields(bytes, size, &instruction))
        return DEAD_END;
    run->pc += INSTRUCTION_BYTES;
    if (run->code->is_interpreter && watch_interpreter(run, &instruction) == ARRIVED)
        return ARRIVED;
    return execute(run, &instruction);
}

struct caller_rule lookahead_caller_of_begun_frame(const struct lookahead *lookahead)
{
    struct expression fp = lookahead->registers[REGISTER_FP];
    return (struct caller_rule){run_load(lookahead, expression_plus(fp, WORD)),
                                lookahead->registers[lookahead->sender_sp], run_load(lookahead, fp),
                                unknown()};
}

/* The other frames are those of a collector's barrier, in an entry such as Reference.get's. */
bool lookahead_left_interpreted_frame(const struct lookahead *lookahead)
{
    uint16_t sender_sp = lookahead->registers[REGISTER_SP].base;
    return sender_sp == SECOND_SCRATCH || sender_sp == EXPRESSION_STACK;
}

size_t lookahead_exits(const struct lookahead *lookahead, bool is_interpreter,
                       struct caller_rule exits[LOOKAHEAD_EXIT_LIMIT])
{
    (void)is_interpreter;
    exits[0] = lookahead_frameless_caller(lookahead);
    return lookahead->end != LOOKAHEAD_LOST;
}
