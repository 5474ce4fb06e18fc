/* Rules for code without call frame information, such as musl, hand-written assembly and V8's
 * built-in functions, worked out from its instructions.
 *
 * Following a frame pointer blindly would skip frames wherever a function has not set it up. So the
 * code is run on paper instead: from the pc on to a return, which shows where the return address
 * lies; or, if it never returns, from the function's start to the pc. */
#include "symbolizer/arch/frame_run.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/vector.h"

enum {
    /* For one question, over all paths and attempts. */
    MAX_INSTRUCTIONS = 6000,
    /* How far back the start of a function without a symbol is sought. */
    MAX_START_DISTANCE = 1024,
};

struct search {
    struct code_reader *code;
    const struct frame_question *question;
    size_t budget;
    VECTOR(struct frame_run) branches;
    struct hash_map visited;
};

/* Looks at the state in front of `next`, and says whether it gives a rule. */
typedef bool goal_function(struct search *search, const struct frame_run *run,
                           const struct instruction *next, struct frame_rule *rule);

static size_t find_slot(const struct frame_run *run, struct value address)
{
    size_t index = 0;
    while (index < run->slot_count && !value_equals(run->slots[index].address, address))
        index++;
    return index;
}

bool frame_run_has_stored(const struct frame_run *run, struct value address)
{
    return find_slot(run, address) < run->slot_count;
}

struct value frame_run_load(const struct frame_run *run, struct value address)
{
    size_t index = find_slot(run, address);
    if (index < run->slot_count)
        return run->slots[index].content;
    if (!value_is_from(address, REGISTER_SP) && !value_is_from(address, REGISTER_FP))
        return value_unknown();
    address.kind = VALUE_LOADED;
    return address;
}

/* Registers are saved first, so what finds no room is a local variable or an argument. */
void frame_run_store(struct frame_run *run, struct value address, struct value content)
{
    size_t index = find_slot(run, address);
    if (address.kind != VALUE_SUM || index == FRAME_RUN_MAX_SLOTS)
        return;
    run->slots[index] = (struct frame_slot){address, content};
    run->slot_count += index == run->slot_count;
}

static struct saved_register saved_at(enum saved_place place, uint8_t base, int32_t offset)
{
    if (offset != (int16_t)offset)
        return (struct saved_register){.place = SAVED_LOST};
    return (struct saved_register){place, base, (int16_t)offset};
}

/* Whether `value` may have been saved by the run itself: it cannot tell a slot that it addressed by
 * the stack pointer from the same one addressed by the frame pointer. Where a call pushes, so does
 * a prologue. */
static bool may_be_stored_later(const struct frame_run *run, uint8_t number, struct value value)
{
    for (size_t i = 0; i < run->slot_count; i++) {
        const struct frame_slot *slot = &run->slots[i];
        if (value_is_from(slot->address, REGISTER_SP) &&
            (CPU_HAS_LINK_REGISTER || (slot->address.offset < 0 && value.offset < 0)) &&
            value_equals(slot->content, value_first(number)))
            return value.kind == VALUE_LOADED && value.base == REGISTER_FP;
    }
    return false;
}

struct saved_register frame_run_restored(const struct frame_run *run, uint8_t number,
                                         struct value cfa)
{
    struct value value = run->registers[number];
    if (value.kind == VALUE_LOADED && !may_be_stored_later(run, number, value))
        return value.base == cfa.base ? saved_at(SAVED_AT_CFA, 0, value.offset - cfa.offset)
                                      : saved_at(SAVED_AT_REGISTER, value.base, value.offset);
    bool unchanged = value_equals(value, value_first(number));
    return (struct saved_register){.place = unchanged ? SAVED_UNCHANGED : SAVED_LOST};
}

struct saved_register frame_run_saved(const struct frame_run *run, uint8_t number,
                                      int32_t entry_bytes)
{
    struct value top = run->registers[REGISTER_SP];
    for (size_t i = 0; i < run->slot_count; i++) {
        const struct frame_slot *slot = &run->slots[i];
        bool popped = value_is_from(top, REGISTER_SP) && slot->address.offset < top.offset;
        if (value_equals(slot->content, value_first(number)) &&
            value_is_from(slot->address, REGISTER_SP) && !popped)
            return saved_at(SAVED_AT_CFA, 0, slot->address.offset - entry_bytes);
    }
    bool unchanged = value_equals(run->registers[number], value_first(number));
    return (struct saved_register){.place = unchanged ? SAVED_UNCHANGED : SAVED_LOST};
}

/* Runs one instruction. False if the path ends there. */
static bool advance(struct search *search, struct frame_run *run, const struct instruction *next)
{
    if (next->effect == EFFECT_RETURN ||
        (next->effect == EFFECT_STOP && !frame_run_is_switch(search->code, run->pc)))
        return false;
    frame_run_execute(run, search->code, next);
    run->pc += next->length;
    if (next->effect == EFFECT_BRANCH) {
        vector_push(&search->branches, *run);
        search->branches.items[search->branches.count - 1].pc += (uint64_t)next->amount;
    } else if (next->effect == EFFECT_JUMP) {
        run->pc += (uint64_t)next->amount;
    }
    return true;
}

/* Tries the paths from `pc`, each instruction once, until one reaches the goal. */
static bool explore(struct search *search, uint64_t pc, goal_function *goal,
                    struct frame_rule *rule)
{
    const struct frame_question *question = search->question;
    struct frame_run run = {.pc = pc};
    for (size_t number = 0; number < REGISTER_COUNT; number++)
        run.registers[number] = value_first(number);
    /* The run begins behind a call. */
    if (pc == question->pc && !question->interrupted) {
        run.call_alignments = 1;
        run.registers[REGISTER_RETURN_ADDRESS] = value_unknown();
    }
    hash_map_free(&search->visited);
    search->branches.count = 0;

    for (; search->budget > 0; search->budget--) {
        bool is_new = false;
        hash_map_put(&search->visited, &run.pc, &is_new);
        struct instruction next;
        /* Only a call that does not return runs into the end of the function. */
        bool runs = is_new && run.pc != question->function_end &&
                    code_reader_decode(search->code, run.pc, &next);
        if (runs && goal(search, &run, &next, rule))
            return true;
        if (runs && advance(search, &run, &next))
            continue;
        if (search->branches.count == 0)
            break;
        run = search->branches.items[--search->branches.count];
    }
    return false;
}

static bool reaches_return(struct search *search, const struct frame_run *run,
                           const struct instruction *next, struct frame_rule *rule)
{
    return frame_run_returns(run, search->code, next, rule);
}

static bool reaches_pc(struct search *search, const struct frame_run *run,
                       const struct instruction *next, struct frame_rule *rule)
{
    const struct frame_question *question = search->question;
    bool is_there = question->interrupted
                        ? run->pc == question->pc
                        : run->pc + next->length == question->pc && next->effect == EFFECT_CALL;
    return is_there && frame_run_describe(run, question, rule);
}

/* Whether a frame begins to be built at `address`, right behind the end of other code. */
static bool looks_like_start(struct code_reader *code, uint64_t address)
{
    const unsigned endings = 1 << EFFECT_RETURN | 1 << EFFECT_JUMP | 1 << EFFECT_STOP |
                             1 << EFFECT_PADDING | 1 << EFFECT_CALL;
    struct instruction first;
    if (code_reader_skip_mark(code, address) != address)
        return true;
    return code_reader_decode(code, address, &first) &&
           frame_run_begins_frame(code, address, &first) &&
           code_reader_follows(code, address, endings);
}

static bool run_from_start(struct search *search, struct frame_rule *rule)
{
    const struct frame_question *question = search->question;
    if (question->function_start)
        return explore(search, question->function_start, reaches_pc, rule);
    /* A guessed start needs checks which only a call allows. */
    for (uint64_t back = CPU_INSTRUCTION_UNIT_BYTES;
         !question->interrupted && back <= MAX_START_DISTANCE; back += CPU_INSTRUCTION_UNIT_BYTES) {
        if (looks_like_start(search->code, question->pc - back) &&
            explore(search, question->pc - back, reaches_pc, rule))
            return true;
    }
    return false;
}

struct frame_rule frame_infer(struct code_reader *code, const struct frame_question *question)
{
    struct search search = {.code = code,
                            .question = question,
                            .budget = MAX_INSTRUCTIONS / 2,
                            .visited = HASH_MAP_OF(uint64_t, bool)};
    struct frame_rule rule = {0};
    bool found = explore(&search, question->pc, reaches_return, &rule);
    search.budget += MAX_INSTRUCTIONS / 2;
    found = found || run_from_start(&search, &rule);
    vector_free(&search.branches);
    hash_map_free(&search.visited);
    if (!found)
        return (struct frame_rule){.kind = FRAME_RULE_UNSUPPORTED};
    rule.flags = FRAME_RULE_INFERRED;
    return rule;
}
