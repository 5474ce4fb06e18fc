/* The look-ahead's model of x86-64 instructions, and of the ways in which HotSpot's code leaves. */
#include "symbolizer/arch/lookahead_run.h"
#include "symbolizer/arch/x86_64/encoding.h"

enum {
    WORD = 8,
    /* The fixed part of an interpreted frame lies this close below `rbp`. */
    INTERPRETED_FRAME_BYTES = 10 * WORD,
};

static enum progress push(struct lookahead *machine, struct expression value)
{
    machine->registers[REGISTER_RSP] = expression_plus(machine->registers[REGISTER_RSP], -WORD);
    return run_store(machine, machine->registers[REGISTER_RSP], value);
}

static struct expression pop(struct lookahead *machine)
{
    struct expression value = lookahead_stack_word(machine, 0);
    machine->registers[REGISTER_RSP] = expression_plus(machine->registers[REGISTER_RSP], WORD);
    return value;
}

static struct expression operand_address(struct run *run,
                                         const struct instruction_fields *instruction)
{
    if (instruction->base == INSTRUCTION_NO_REGISTER || instruction->indexed)
        return run_unknown(run);
    return expression_plus(run->machine->registers[instruction->base], instruction->displacement);
}

static struct expression read_operand(struct run *run, const struct instruction_fields *instruction)
{
    return instruction->in_memory ? run_load(run->machine, operand_address(run, instruction))
                                  : run->machine->registers[instruction->base];
}

static enum progress write_operand(struct run *run, const struct instruction_fields *instruction,
                                   struct expression value)
{
    if (!instruction->in_memory)
        run->machine->registers[instruction->base] = value;
    else if (instruction->base == REGISTER_RSP || instruction->base == REGISTER_RBP)
        return run_store(run->machine, operand_address(run, instruction), value);
    return GOES_ON;
}

/* `add`, `or`, `adc`, `sbb`, `and`, `sub`, `xor` or `cmp` with a constant. */
static enum progress calculate(struct run *run, const struct instruction_fields *instruction)
{
    enum { ADD = 0, AND = 4, SUBTRACT = 5, COMPARE = 7 };
    /* Code that aligns its stack either restores it from a copy, or knows it to be aligned. */
    if (instruction->extension == AND && instruction->base == REGISTER_RSP)
        return GOES_ON;
    if (instruction->extension == COMPARE || (instruction->in_memory && !instruction->wide))
        return GOES_ON;
    if (!instruction->wide || (instruction->extension != ADD && instruction->extension != SUBTRACT))
        return write_operand(run, instruction, run_unknown(run));
    int64_t term = instruction->extension == ADD ? instruction->immediate : -instruction->immediate;
    return write_operand(run, instruction, expression_plus(read_operand(run, instruction), term));
}

static enum progress move_data(struct run *run, const struct instruction_fields *instruction)
{
    struct lookahead *machine = run->machine;
    struct expression *reg = &machine->registers[instruction->operand % REGISTER_RIP];
    bool wide = instruction->wide;
    switch (instruction->opcode) {
    case 0x50 ... 0x57: /* push */
        return push(machine, *reg);
    case 0x58 ... 0x5f: /* pop */
        *reg = pop(machine);
        return GOES_ON;
    case 0x68: /* push a constant */
    case 0x6a:
    case 0x9c: /* pushf */
        return push(machine, run_unknown(run));
    case 0x9d: /* popf */
        pop(machine);
        return GOES_ON;
    case 0x8f: /* pop to memory */
        return write_operand(run, instruction, pop(machine));
    case 0xc9: /* leave */
        machine->registers[REGISTER_RSP] = machine->registers[REGISTER_RBP];
        machine->registers[REGISTER_RBP] = pop(machine);
        return GOES_ON;
    case 0x89: /* mov */
        if (!wide && instruction->in_memory)
            return GOES_ON;
        return write_operand(run, instruction, wide ? *reg : run_unknown(run));
    case 0x8b:
        *reg = wide ? read_operand(run, instruction) : run_unknown(run);
        return GOES_ON;
    case 0x8d: /* lea */
        *reg = wide ? operand_address(run, instruction) : run_unknown(run);
        return GOES_ON;
    case 0x81:
    case 0x83:
        return calculate(run, instruction);
    case 0x01: /* add, and, sub with a register */
    case 0x21:
    case 0x29:
        return instruction->in_memory ? GOES_ON : write_operand(run, instruction, run_unknown(run));
    case 0x03:
    case 0x23:
    case 0x2b:
    case 0xb8 ... 0xbf: /* mov a constant */
        *reg = run_unknown(run);
        return GOES_ON;
    default:
        return GOES_ON;
    }
}

static enum progress jump(struct run *run, const struct instruction_fields *instruction)
{
    /* A jump to itself is one that had not been bound yet when the code was copied. */
    if (instruction->immediate == -instruction->length)
        return run_arrive(run, LOOKAHEAD_DIRECT_JUMP);
    return run_jump(run, run->pc + instruction->immediate);
}

static enum progress jump_indirectly(struct run *run, const struct instruction_fields *instruction)
{
    if (run->code->is_interpreter && instruction->indexed)
        return run_arrive(run, LOOKAHEAD_FRAME_IN_USE);
    if (run->code->is_method || instruction->indexed)
        return DEAD_END;
    run->machine->target = instruction->in_memory ? REGISTER_COUNT : instruction->base;
    return run_arrive(run, LOOKAHEAD_INDIRECT_JUMP);
}

static enum progress call(struct run *run, bool to_next_instruction)
{
    const struct lookahead_code *code = run->code;
    if (code->is_method && code->is_described_call(code->memory.context, run->pc))
        return run_arrive(run, LOOKAHEAD_USUAL_FRAME);
    if (to_next_instruction)
        return push(run->machine, run_unknown(run));
    run->machine->registers[REGISTER_RAX] = run_unknown(run);
    return GOES_ON;
}

static enum progress execute(struct run *run, const struct instruction_fields *instruction)
{
    enum { CALL = 2, JUMP = 4, PUSH = 6 };
    switch (instruction->opcode) {
    case 0x70 ... 0x7f: /* conditional jumps */
    case OPCODE_ESCAPED + 0x80 ... OPCODE_ESCAPED + 0x8f:
        run_branch(run, run->pc + instruction->immediate);
        return GOES_ON;
    case 0xe9:
    case 0xeb:
        return jump(run, instruction);
    case 0xe8:
        return call(run, instruction->immediate == 0);
    case 0xc3:
        return run_arrive(run, LOOKAHEAD_RETURN);
    case 0xcc: /* int3, hlt, ud2 */
    case 0xf4:
    case OPCODE_ESCAPED + 0x0b:
        return DEAD_END;
    case 0xff:
        if (instruction->extension == CALL)
            return call(run, false);
        if (instruction->extension == JUMP)
            return jump_indirectly(run, instruction);
        return instruction->extension == PUSH ? push(run->machine, read_operand(run, instruction))
                                              : GOES_ON;
    default:
        return move_data(run, instruction);
    }
}

/* A frame begins with `push rbp; mov rbp, rsp; push r13`. */
static enum progress watch_interpreter(struct run *run,
                                       const struct instruction_fields *instruction)
{
    bool begun = run->just_set_frame_pointer && instruction->opcode >> 3 == 0x50 >> 3 &&
                 instruction->operand == REGISTER_R13;
    run->just_set_frame_pointer = instruction->opcode == 0x8b && !instruction->in_memory &&
                                  instruction->operand == REGISTER_RBP &&
                                  instruction->base == REGISTER_RSP;
    if (begun)
        return run_arrive(run, LOOKAHEAD_FRAME_BEGUN);
    if (instruction->in_memory && instruction->base == REGISTER_RBP && !instruction->indexed &&
        instruction->displacement < 0 && instruction->displacement >= -INTERPRETED_FRAME_BYTES)
        return run_arrive(run, LOOKAHEAD_FRAME_IN_USE);
    return GOES_ON;
}

enum progress run_instruction(struct run *run, const uint8_t *bytes, size_t size)
{
    struct instruction_fields instruction;
    if (!instruction_read_fields(bytes, size, &instruction))
        return DEAD_END;
    run->pc += instruction.length;
    if (run->code->is_interpreter && watch_interpreter(run, &instruction) == ARRIVED)
        return ARRIVED;
    return execute(run, &instruction);
}

struct caller_rule lookahead_caller_of_begun_frame(const struct lookahead *lookahead)
{
    return (struct caller_rule){lookahead_stack_word(lookahead, WORD),
                                lookahead->registers[REGISTER_R13],
                                lookahead_stack_word(lookahead, 0), expression_of(REGISTER_COUNT)};
}

/* The interpreter builds no other. */
bool lookahead_left_interpreted_frame(const struct lookahead *lookahead)
{
    (void)lookahead;
    return true;
}

static bool was_just_popped(const struct lookahead *ahead, enum register_number number)
{
    return expression_equals(ahead->registers[number], lookahead_stack_word(ahead, -WORD));
}

/* An exception goes to its handler with its pc popped into `rdx`, mostly through `rbx` or `r8`. */
static bool passes_exception(const struct lookahead *ahead)
{
    return ahead->target == REGISTER_RBX || ahead->target == REGISTER_R8 ||
           (ahead->target != REGISTER_COUNT && was_just_popped(ahead, REGISTER_RDX));
}

size_t lookahead_exits(const struct lookahead *lookahead, bool is_interpreter,
                       struct caller_rule exits[LOOKAHEAD_EXIT_LIMIT])
{
    const struct expression *registers = lookahead->registers;
    if (passes_exception(lookahead)) {
        exits[0] = lookahead_caller(lookahead, registers[REGISTER_RDX], 0);
        exits[1] = lookahead_caller(lookahead, lookahead_stack_word(lookahead, -WORD), 0);
        return 2;
    }
    size_t count = 0;
    bool jumps_through_register = lookahead->target != REGISTER_COUNT;
    /* That is how the interpreter returns. */
    if (is_interpreter && jumps_through_register)
        exits[count++] = lookahead_caller(lookahead, registers[lookahead->target], 0);
    if (jumps_through_register && was_just_popped(lookahead, lookahead->target)) {
        /* C1 replaces the return address with that of an exception's handler. */
        struct expression slot = expression_plus(registers[REGISTER_RSP], -WORD);
        exits[count++] = lookahead_caller(lookahead, expression_load(slot), 0);
    } else if (lookahead->end != LOOKAHEAD_LOST) {
        exits[count++] = lookahead_frameless_caller(lookahead);
    }
    return count;
}
