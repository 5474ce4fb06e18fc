#include "symbolizer/arch/lookahead_run.h"

#include <sys/param.h>

enum {
    WORD = 8,
    /* Of any CPU. */
    LONGEST_INSTRUCTION_BYTES = 15,
    WINDOW_BYTES = 512,
    BRANCH_LIMIT = 32,
    JUMP_TARGET_LIMIT = 128,
    INSTRUCTION_LIMIT = 12000,
    /* A compiled method never stays away from its usual frame for so long. */
    SETTLED_INSTRUCTIONS = 128,
};

/* A way through the code that is yet to be tried. */
struct branch {
    uint64_t pc;
    size_t store_count;
    struct expression registers[REGISTER_PC];
};

struct expression lookahead_stack_word(const struct lookahead *lookahead, int64_t offset)
{
    return run_load(lookahead, expression_plus(lookahead->registers[REGISTER_SP], offset));
}

struct caller_rule lookahead_caller(const struct lookahead *lookahead, struct expression pc,
                                    int64_t popped_bytes)
{
    const struct expression *registers = lookahead->registers;
    return (struct caller_rule){pc, expression_plus(registers[REGISTER_SP], popped_bytes),
                                registers[REGISTER_FP], registers[lookahead->sender_sp]};
}

struct caller_rule lookahead_frameless_caller(const struct lookahead *lookahead)
{
    if (CPU_HAS_LINK_REGISTER)
        return lookahead_caller(lookahead, lookahead->registers[REGISTER_RETURN_ADDRESS], 0);
    return lookahead_caller(lookahead, lookahead_stack_word(lookahead, 0), WORD);
}

void lookahead_reset(struct lookahead *lookahead, unsigned jdk)
{
    lookahead->sender_sp = REGISTER_JAVA_SENDER_SP(jdk);
    lookahead->store_count = 0;
    for (enum register_number number = 0; number < REGISTER_COUNT; number++)
        lookahead->registers[number] = expression_of(number);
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
void run_branch(struct run *run, uint64_t target)
{
    if (!is_inside(run, target))
        return;
    if (run->branch_count < BRANCH_LIMIT)
        run->branch_count++;
    struct branch *branch = &run->branches[run->branch_count - 1];
    branch->pc = target;
    branch->store_count = run->machine->store_count;
    memcpy(branch->registers, run->machine->registers, sizeof(branch->registers));
}

enum progress run_jump(struct run *run, uint64_t target)
{
    if (!is_inside(run, target))
        return run_arrive(run, LOOKAHEAD_DIRECT_JUMP);
    run->pc = target;
    return note_target(run, target) ? GOES_ON : DEAD_END;
}

static enum progress step(struct run *run)
{
    const struct lookahead_code *code = run->code;
    if (!run->instructions_left || !is_inside(run, run->pc))
        return DEAD_END;
    run->instructions_left--;
    size_t left = code->end - run->pc;
    uint64_t offset = run->pc - run->window.address;
    if (offset >= run->window.size ||
        run->window.size - offset < MIN(left, LONGEST_INSTRUCTION_BYTES)) {
        size_t size = MIN(left, WINDOW_BYTES);
        bool read = code->memory.read(code->memory.context, run->pc, run->window_bytes, size) == 0;
        run->window = (struct memory_copy){run->pc, run->window_bytes, read ? size : 0};
        offset = 0;
    }
    return run_instruction(run, run->window_bytes + offset, run->window.size - offset);
}

static enum progress follow_path(struct run *run)
{
    const struct expression *sp = &run->machine->registers[REGISTER_SP];
    struct expression settled_sp = *sp;
    size_t settled_for = 0;
    enum progress progress = GOES_ON;
    while (progress == GOES_ON) {
        if (!expression_equals(*sp, settled_sp)) {
            settled_sp = *sp;
            settled_for = 0;
        }
        if (run->code->is_method && ++settled_for > SETTLED_INSTRUCTIONS)
            return run_arrive(run, LOOKAHEAD_USUAL_FRAME);
        progress = step(run);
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
    lookahead_reset(out, code->jdk);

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
