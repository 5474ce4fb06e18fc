#include "symbolizer/hotspot/lookahead_x86_64.h"

#include "symbolizer/elf/instruction_x86_64.h"

#include <sys/param.h>

enum {
    WORD = 8,
    WINDOW_BYTES = 512,
    BRANCH_LIMIT = 32,
    JUMP_TARGET_LIMIT = 128,
    INSTRUCTION_LIMIT = 12000,
    /* A compiled method never stays away from its usual frame for so long. */
    SETTLED_INSTRUCTIONS = 128,
    /* The fixed part of an interpreted frame lies this close below `rbp`. */
    INTERPRETED_FRAME_BYTES = 10 * WORD,
};

/* A way through the code that is yet to be tried. */
struct branch {
    uint64_t pc;
    size_t store_count;
    struct expression registers[REGISTER_RIP];
};

struct run {
    const struct lookahead_code *code;
    struct lookahead *machine;
    uint64_t pc;
    size_t instructions_left;
    uint16_t next_unknown;
    bool just_set_frame_pointer;
    struct memory_copy window;
    size_t branch_count;
    size_t target_count;
    struct branch *branches;
    uint64_t *targets;
    uint8_t *window_bytes;
};

enum progress { GOES_ON, DEAD_END, ARRIVED };

struct expression expression_of(enum register_number base)
{
    return (struct expression){.base = base};
}

struct expression expression_plus(struct expression value, int64_t offset)
{
    if (__builtin_add_overflow(value.offsets[value.loads], offset, &value.offsets[value.loads]))
        return expression_of(REGISTER_COUNT);
    return value;
}

struct expression expression_load(struct expression address)
{
    if (address.loads == EXPRESSION_LOAD_LIMIT)
        return expression_of(REGISTER_COUNT);
    address.loads++;
    return address;
}

/* Differs from every other value, so that stores through it can be found again. */
static struct expression unknown(struct run *run)
{
    return (struct expression){.base = ++run->next_unknown};
}

static struct expression load(const struct lookahead *machine, struct expression address)
{
    for (size_t i = machine->store_count; i-- > 0;)
        if (memcmp(&machine->stores[i].address, &address, sizeof(address)) == 0)
            return machine->stores[i].value;
    return expression_load(address);
}

struct expression lookahead_stack_word(const struct lookahead *lookahead, int64_t offset)
{
    return load(lookahead, expression_plus(lookahead->registers[REGISTER_RSP], offset));
}

static enum progress store(struct lookahead *machine, struct expression address,
                           struct expression value)
{
    if (machine->store_count == LOOKAHEAD_STORE_LIMIT)
        return DEAD_END;
    machine->stores[machine->store_count++] = (struct lookahead_store){address, value};
    return GOES_ON;
}

static enum progress push(struct lookahead *machine, struct expression value)
{
    machine->registers[REGISTER_RSP] = expression_plus(machine->registers[REGISTER_RSP], -WORD);
    return store(machine, machine->registers[REGISTER_RSP], value);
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
        return unknown(run);
    return expression_plus(run->machine->registers[instruction->base], instruction->displacement);
}

static struct expression read_operand(struct run *run, const struct instruction_fields *instruction)
{
    return instruction->in_memory ? load(run->machine, operand_address(run, instruction))
                                  : run->machine->registers[instruction->base];
}

static enum progress write_operand(struct run *run, const struct instruction_fields *instruction,
                                   struct expression value)
{
    if (!instruction->in_memory)
        run->machine->registers[instruction->base] = value;
    else if (instruction->base == REGISTER_RSP || instruction->base == REGISTER_RBP)
        return store(run->machine, operand_address(run, instruction), value);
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
        return write_operand(run, instruction, unknown(run));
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
        return push(machine, unknown(run));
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
        return write_operand(run, instruction, wide ? *reg : unknown(run));
    case 0x8b:
        *reg = wide ? read_operand(run, instruction) : unknown(run);
        return GOES_ON;
    case 0x8d: /* lea */
        *reg = wide ? operand_address(run, instruction) : unknown(run);
        return GOES_ON;
    case 0x81:
    case 0x83:
        return calculate(run, instruction);
    case 0x01: /* add, and, sub with a register */
    case 0x21:
    case 0x29:
        return instruction->in_memory ? GOES_ON : write_operand(run, instruction, unknown(run));
    case 0x03:
    case 0x23:
    case 0x2b:
    case 0xb8 ... 0xbf: /* mov a constant */
        *reg = unknown(run);
        return GOES_ON;
    default:
        return GOES_ON;
    }
}

static enum progress arrive(struct run *run, enum lookahead_end end)
{
    run->machine->end = end;
    return ARRIVED;
}

static bool is_inside(const struct run *run, uint64_t pc)
{
    return pc >= run->code->start && pc < run->code->end;
}

/* False if the run has jumped there before. */
static bool note_target(struct run *run, uint64_t target)
{
    for (size_t i = 0; i < run->target_count; i++)
        if (run->targets[i] == target)
            return false;
    if (run->target_count == JUMP_TARGET_LIMIT)
        return false;
    run->targets[run->target_count++] = target;
    return true;
}

/* When the list is full, the newest gives way: branches are tried from the newest on. */
static void add_branch(struct run *run, uint64_t pc)
{
    if (run->branch_count < BRANCH_LIMIT)
        run->branch_count++;
    struct branch *branch = &run->branches[run->branch_count - 1];
    branch->pc = pc;
    branch->store_count = run->machine->store_count;
    memcpy(branch->registers, run->machine->registers, sizeof(branch->registers));
}

static enum progress jump(struct run *run, const struct instruction_fields *instruction)
{
    uint64_t target = run->pc + instruction->immediate;
    /* A jump to itself is one that had not been bound yet when the code was copied. */
    if (!is_inside(run, target) || instruction->immediate == -instruction->length)
        return arrive(run, LOOKAHEAD_DIRECT_JUMP);
    run->pc = target;
    return note_target(run, target) ? GOES_ON : DEAD_END;
}

static enum progress jump_indirectly(struct run *run, const struct instruction_fields *instruction)
{
    if (run->code->is_interpreter && instruction->indexed)
        return arrive(run, LOOKAHEAD_FRAME_IN_USE);
    if (run->code->is_method || instruction->indexed)
        return DEAD_END;
    run->machine->target = instruction->in_memory ? REGISTER_COUNT : instruction->base;
    return arrive(run, LOOKAHEAD_INDIRECT_JUMP);
}

static enum progress call(struct run *run, bool to_next_instruction)
{
    const struct lookahead_code *code = run->code;
    if (code->is_method && code->is_described_call(code->memory.context, run->pc))
        return arrive(run, LOOKAHEAD_USUAL_FRAME);
    if (to_next_instruction)
        return push(run->machine, unknown(run));
    run->machine->registers[REGISTER_RAX] = unknown(run);
    return GOES_ON;
}

static enum progress execute(struct run *run, const struct instruction_fields *instruction)
{
    enum { CALL = 2, JUMP = 4, PUSH = 6 };
    switch (instruction->opcode) {
    case 0x70 ... 0x7f: /* conditional jumps */
    case OPCODE_ESCAPED + 0x80 ... OPCODE_ESCAPED + 0x8f:
        if (is_inside(run, run->pc + instruction->immediate))
            add_branch(run, run->pc + instruction->immediate);
        return GOES_ON;
    case 0xe9:
    case 0xeb:
        return jump(run, instruction);
    case 0xe8:
        return call(run, instruction->immediate == 0);
    case 0xc3:
        return arrive(run, LOOKAHEAD_RETURN);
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
        return arrive(run, LOOKAHEAD_FRAME_BEGUN);
    if (instruction->in_memory && instruction->base == REGISTER_RBP && !instruction->indexed &&
        instruction->displacement < 0 && instruction->displacement >= -INTERPRETED_FRAME_BYTES)
        return arrive(run, LOOKAHEAD_FRAME_IN_USE);
    return GOES_ON;
}

static bool fetch(struct run *run, struct instruction_fields *instruction)
{
    const struct lookahead_code *code = run->code;
    if (!is_inside(run, run->pc))
        return false;
    size_t left = code->end - run->pc;
    uint64_t offset = run->pc - run->window.address;
    if (offset >= run->window.size ||
        run->window.size - offset < MIN(left, INSTRUCTION_MAX_BYTES)) {
        size_t size = MIN(left, WINDOW_BYTES);
        bool read = code->memory.read(code->memory.context, run->pc, run->window_bytes, size) == 0;
        run->window = (struct memory_copy){run->pc, run->window_bytes, read ? size : 0};
        offset = 0;
    }
    return instruction_read_fields(run->window_bytes + offset, run->window.size - offset,
                                   instruction);
}

static enum progress follow_path(struct run *run)
{
    const struct expression *sp = &run->machine->registers[REGISTER_RSP];
    struct expression settled_sp = *sp;
    size_t settled_for = 0;
    enum progress progress = GOES_ON;
    while (progress == GOES_ON) {
        if (memcmp(sp, &settled_sp, sizeof(*sp)) != 0) {
            settled_sp = *sp;
            settled_for = 0;
        }
        if (run->code->is_method && ++settled_for > SETTLED_INSTRUCTIONS)
            return arrive(run, LOOKAHEAD_USUAL_FRAME);
        struct instruction_fields instruction;
        if (!run->instructions_left || !fetch(run, &instruction))
            return DEAD_END;
        run->instructions_left--;
        run->pc += instruction.length;
        if (run->code->is_interpreter)
            progress = watch_interpreter(run, &instruction);
        if (progress == GOES_ON)
            progress = execute(run, &instruction);
    }
    return progress;
}

static bool take_branch(struct run *run)
{
    while (run->branch_count && run->instructions_left) {
        const struct branch *branch = &run->branches[--run->branch_count];
        if (!note_target(run, branch->pc))
            continue;
        run->pc = branch->pc;
        run->machine->store_count = branch->store_count;
        memcpy(run->machine->registers, branch->registers, sizeof(branch->registers));
        return true;
    }
    return false;
}

/* Takes the first end that says at least as much as `least`. Otherwise `out` has only the best. */
static bool search(const struct lookahead_code *code, uint64_t pc, enum lookahead_end least,
                   struct lookahead *out)
{
    struct branch branches[BRANCH_LIMIT];
    uint64_t targets[JUMP_TARGET_LIMIT];
    uint8_t window[WINDOW_BYTES];
    struct run run = {
        .code = code,
        .machine = out,
        .pc = pc,
        .instructions_left = INSTRUCTION_LIMIT,
        .next_unknown = REGISTER_COUNT,
        .branches = branches,
        .targets = targets,
        .window_bytes = window,
    };
    enum lookahead_end best = LOOKAHEAD_LOST;
    out->store_count = 0;
    for (enum register_number number = 0; number < REGISTER_RIP; number++)
        out->registers[number] = expression_of(number);

    do {
        out->target = REGISTER_COUNT;
        if (follow_path(&run) != ARRIVED)
            continue;
        if (out->end >= least)
            return true;
        best = MAX(best, out->end);
    } while (take_branch(&run));
    out->end = best;
    return false;
}

/* A jump to other code is often the way out for an exception or a preempted virtual thread, with
 * conventions of its own. It counts only if no other way ends anywhere. */
void lookahead_run(const struct lookahead_code *code, uint64_t pc, struct lookahead *out)
{
    if (!search(code, pc, LOOKAHEAD_RETURN, out) && out->end != LOOKAHEAD_LOST)
        search(code, pc, out->end, out);
}
