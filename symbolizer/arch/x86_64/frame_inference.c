/* Rules for code without call frame information, such as musl, hand-written assembly and V8's
 * built-in functions, worked out from its instructions.
 *
 * Following a frame pointer blindly would skip frames wherever a function has not set it up. So the
 * code is run on paper instead: from the pc on to a return, which shows where the return address
 * lies; or, if it never returns, from the function's start to the pc. */
#include "symbolizer/arch/native_code.h"

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/vector.h"

enum {
    WORD_BYTES = 8,
    CALL_ALIGNMENT = 16,
    MAX_SLOTS = 24,
    /* For one question, over all paths and attempts. */
    MAX_INSTRUCTIONS = 6000,
    /* How far back the start of a function without a symbol is sought. */
    MAX_START_DISTANCE = 1024,
};

/* In terms of the registers as they were where the run began: `base + offset`, or the word that
 * was in memory there. */
struct value {
    enum { VALUE_UNKNOWN, VALUE_SUM, VALUE_LOADED } kind : 8;
    uint8_t base;
    int32_t offset;
};

/* A word that the run has written. */
struct slot {
    struct value address;
    struct value content;
};

struct state {
    uint64_t pc;
    /* Only the stack pointer and the callee-saved registers are followed. */
    struct value registers[REGISTER_COUNT];
    struct slot slots[MAX_SLOTS];
    size_t slot_count;
    /* Bit N: a call was made with the stack pointer N bytes past alignment, taking its first value
     * as aligned. */
    uint16_t call_alignments;
    /* A callee-saved register was popped, and nothing has been called since. */
    bool in_epilogue;
};

struct search {
    struct code_reader *code;
    const struct frame_question *question;
    size_t budget;
    VECTOR(struct state) branches;
    struct hash_map visited;
};

/* Looks at the state in front of `next`, and says whether it gives a rule. */
typedef bool goal_function(struct search *search, const struct state *state,
                           const struct instruction *next, struct frame_rule *rule);

static const struct value unknown = {.kind = VALUE_UNKNOWN};

static struct value first_value(uint8_t number)
{
    return (struct value){.kind = VALUE_SUM, .base = number};
}

static bool equal(struct value one, struct value other)
{
    return one.kind != VALUE_UNKNOWN && one.kind == other.kind && one.base == other.base &&
           one.offset == other.offset;
}

static struct value plus(struct value value, int64_t amount)
{
    int64_t offset = value.offset + amount;
    if (amount == 0)
        return value;
    if (value.kind != VALUE_SUM || offset < INT32_MIN / 2 || offset > INT32_MAX / 2)
        return unknown;
    value.offset = (int32_t)offset;
    return value;
}

static bool is_from(struct value value, uint8_t base)
{
    return value.kind == VALUE_SUM && value.base == base;
}

static bool is_followed(uint8_t number)
{
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++) {
        if (frame_rule_registers[i] == number)
            return true;
    }
    return number == REGISTER_SP;
}

static struct value get(const struct state *state, uint8_t number)
{
    return is_followed(number) ? state->registers[number] : unknown;
}

static void set(struct state *state, uint8_t number, struct value value)
{
    if (is_followed(number))
        state->registers[number] = value;
}

static size_t find_slot(const struct state *state, struct value address)
{
    size_t index = 0;
    while (index < state->slot_count && !equal(state->slots[index].address, address))
        index++;
    return index;
}

static struct value load(const struct state *state, struct value address)
{
    size_t index = find_slot(state, address);
    if (index < state->slot_count)
        return state->slots[index].content;
    if (!is_from(address, REGISTER_SP) && !is_from(address, REGISTER_FP))
        return unknown;
    address.kind = VALUE_LOADED;
    return address;
}

/* Registers are saved first, so what finds no room is a local variable or an argument. */
static void store(struct state *state, struct value address, struct value content)
{
    size_t index = find_slot(state, address);
    if (address.kind != VALUE_SUM || index == MAX_SLOTS)
        return;
    state->slots[index] = (struct slot){address, content};
    state->slot_count += index == state->slot_count;
}

static void pop(struct state *state, uint8_t number)
{
    struct value top = state->registers[REGISTER_SP];
    state->registers[REGISTER_SP] = plus(top, WORD_BYTES);
    set(state, number, load(state, top));
    state->in_epilogue |= is_followed(number);
}

static uint16_t alignment_bit(int32_t offset)
{
    return 1U << ((uint32_t)offset % CALL_ALIGNMENT);
}

/* Runs one instruction. False if the path ends there. */
static bool execute(struct search *search, struct state *state, const struct instruction *next)
{
    struct value *stack_pointer = &state->registers[REGISTER_SP];
    struct value address = plus(get(state, next->base), next->amount);
    state->pc += next->length;
    switch (next->effect) {
    case EFFECT_PUSH:
        store(state, plus(*stack_pointer, -WORD_BYTES), get(state, next->operand));
        *stack_pointer = plus(*stack_pointer, -WORD_BYTES);
        break;
    case EFFECT_POP:
        pop(state, next->operand);
        break;
    case EFFECT_LEAVE:
        *stack_pointer = state->registers[REGISTER_FP];
        pop(state, REGISTER_FP);
        break;
    case EFFECT_SET:
    case EFFECT_CLOBBER:
        set(state, next->operand, address);
        break;
    case EFFECT_LOAD:
        set(state, next->operand, load(state, address));
        break;
    case EFFECT_STORE:
        store(state, address, get(state, next->operand));
        break;
    case EFFECT_CALL:
        state->in_epilogue = false;
        if (is_from(*stack_pointer, REGISTER_SP))
            state->call_alignments |= alignment_bit(stack_pointer->offset);
        break;
    case EFFECT_BRANCH:
        vector_push(&search->branches, *state);
        search->branches.items[search->branches.count - 1].pc += (uint64_t)next->amount;
        break;
    case EFFECT_JUMP:
        state->pc += (uint64_t)next->amount;
        return true;
    case EFFECT_RETURN:
    case EFFECT_STOP:
        return false;
    default:
        break;
    }
    return true;
}

/* Tries the paths from `pc`, each instruction once, until one reaches the goal. */
static bool explore(struct search *search, uint64_t pc, goal_function *goal,
                    struct frame_rule *rule)
{
    const struct frame_question *question = search->question;
    struct state state = {.pc = pc};
    for (size_t number = 0; number < REGISTER_COUNT; number++)
        state.registers[number] = first_value(number);
    if (pc == question->pc && !question->interrupted)
        state.call_alignments = alignment_bit(0);
    hash_map_free(&search->visited);
    search->branches.count = 0;

    for (; search->budget > 0; search->budget--) {
        bool is_new = false;
        hash_map_put(&search->visited, &state.pc, &is_new);
        struct instruction next;
        /* Only a call that does not return runs into the end of the function. */
        bool runs = is_new && state.pc != question->function_end &&
                    code_reader_decode(search->code, state.pc, &next);
        if (runs && goal(search, &state, &next, rule))
            return true;
        if (runs && execute(search, &state, &next))
            continue;
        if (search->branches.count == 0)
            break;
        state = search->branches.items[--search->branches.count];
    }
    return false;
}

static struct saved_register saved_at_cfa(int32_t offset)
{
    if (offset != (int16_t)offset)
        return (struct saved_register){.place = SAVED_LOST};
    return (struct saved_register){.place = SAVED_AT_CFA, .offset = (int16_t)offset};
}

/* Whether `value` may have been pushed by the run itself: it cannot tell a slot that it addressed
 * by the stack pointer from the same one addressed by the frame pointer. */
static bool may_be_stored_later(const struct state *state, uint8_t number, struct value value)
{
    for (size_t i = 0; i < state->slot_count; i++) {
        const struct slot *slot = &state->slots[i];
        if (is_from(slot->address, REGISTER_SP) && slot->address.offset < 0 &&
            equal(slot->content, first_value(number)))
            return value.base == REGISTER_FP && value.offset < 0;
    }
    return false;
}

/* What the callee-saved registers hold at a return is the caller's. */
static struct frame_rule rule_at_return(const struct state *state)
{
    struct value cfa = plus(state->registers[REGISTER_SP], WORD_BYTES);
    struct frame_rule rule = frame_rule_at_offset(cfa.base, cfa.offset);
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++) {
        struct value value = state->registers[frame_rule_registers[i]];
        if (may_be_stored_later(state, frame_rule_registers[i], value))
            value = unknown;
        if (value.kind == VALUE_LOADED && value.base == cfa.base)
            rule.saved[i] = saved_at_cfa(value.offset - cfa.offset);
        else if (value.kind == VALUE_LOADED && value.offset == (int16_t)value.offset)
            rule.saved[i] =
                (struct saved_register){SAVED_AT_REGISTER, value.base, (int16_t)value.offset};
        else if (!equal(value, first_value(frame_rule_registers[i])))
            rule.saved[i].place = SAVED_LOST;
    }
    return rule;
}

static bool reaches_return(struct search *search, const struct state *state,
                           const struct instruction *next, struct frame_rule *rule)
{
    (void)search;
    struct value top = state->registers[REGISTER_SP];
    /* At the end of an epilogue a jump is a tail call, and a pop takes the return address in order
     * to drop the arguments behind it. */
    bool frame_is_gone = equal(top, plus(first_value(REGISTER_FP), WORD_BYTES));
    bool leaves = next->effect == EFFECT_STOP ||
                  (frame_is_gone && next->effect == EFFECT_POP && !is_followed(next->operand));
    if (next->effect != EFFECT_RETURN && !(state->in_epilogue && leaves))
        return false;
    if (load(state, top).kind != VALUE_LOADED || find_slot(state, top) < state->slot_count ||
        top.offset < 0)
        return false;
    /* Calls are made with the stack aligned like the CFA. A path that breaks this has run through a
     * call that never returns, into other code. */
    if (top.base == REGISTER_SP &&
        (state->call_alignments & ~alignment_bit(top.offset + WORD_BYTES)))
        return false;
    *rule = rule_at_return(state);
    return true;
}

/* For a run from the function's start, where the CFA is one word above the stack pointer. */
static struct saved_register find_saved(const struct state *state, uint8_t number)
{
    struct value top = state->registers[REGISTER_SP];
    for (size_t i = 0; i < state->slot_count; i++) {
        const struct slot *slot = &state->slots[i];
        bool popped = is_from(top, REGISTER_SP) && slot->address.offset < top.offset;
        if (equal(slot->content, first_value(number)) && is_from(slot->address, REGISTER_SP) &&
            !popped)
            return saved_at_cfa(slot->address.offset - WORD_BYTES);
    }
    bool unchanged = equal(state->registers[number], first_value(number));
    return (struct saved_register){.place = unchanged ? SAVED_UNCHANGED : SAVED_LOST};
}

static bool reaches_pc(struct search *search, const struct state *state,
                       const struct instruction *next, struct frame_rule *rule)
{
    const struct frame_question *question = search->question;
    if (question->interrupted
            ? state->pc != question->pc
            : state->pc + next->length != question->pc || next->effect != EFFECT_CALL)
        return false;
    struct value entry = first_value(REGISTER_SP);
    struct value top = state->registers[REGISTER_SP];
    struct value frame = state->registers[REGISTER_FP];
    if (find_slot(state, entry) < state->slot_count)
        return false;
    if (equal(frame, plus(entry, -WORD_BYTES)) &&
        equal(load(state, frame), first_value(REGISTER_FP)))
        *rule = frame_rule_at_offset(REGISTER_FP, 2 * WORD_BYTES);
    else if (is_from(top, REGISTER_SP) && top.offset <= 0 &&
             (question->function_start || (WORD_BYTES - top.offset) % CALL_ALIGNMENT == 0))
        *rule = frame_rule_at_offset(REGISTER_SP, WORD_BYTES - top.offset);
    else
        return false;
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++)
        rule->saved[i] = find_saved(state, frame_rule_registers[i]);
    return true;
}

/* Whether a frame begins to be built at `address`, right behind the end of other code. */
static bool looks_like_start(struct code_reader *code, uint64_t address)
{
    const unsigned endings = 1 << EFFECT_RETURN | 1 << EFFECT_JUMP | 1 << EFFECT_STOP |
                             1 << EFFECT_PADDING | 1 << EFFECT_CALL;
    struct instruction first;
    if (code_reader_skip_mark(code, address) != address)
        return true;
    if (!code_reader_decode(code, address, &first))
        return false;
    bool pushes = first.effect == EFFECT_PUSH && first.operand != INSTRUCTION_NO_REGISTER;
    bool reserves = first.effect == EFFECT_SET && first.operand == REGISTER_SP &&
                    first.base == REGISTER_SP && first.amount < 0;
    return (pushes || reserves) && code_reader_follows(code, address, endings);
}

static bool run_from_start(struct search *search, struct frame_rule *rule)
{
    const struct frame_question *question = search->question;
    if (question->function_start)
        return explore(search, question->function_start, reaches_pc, rule);
    /* A guessed start needs the check on alignment, which only a call allows. */
    for (uint64_t back = 1; !question->interrupted && back <= MAX_START_DISTANCE; back++) {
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
