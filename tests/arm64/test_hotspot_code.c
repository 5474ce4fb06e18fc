/* From every instruction of hotspot_code.S, the look-ahead finds the caller, and the agent knows
 * whether the frame is whole. Whatever a line does not vouch for is garbage. */
#include "symbolizer/arch/aarch64/encoding.h"
#include "symbolizer/arch/agent_frame.h"
#include "symbolizer/arch/java_code.h"
#include "symbolizer/arch/lookahead.h"
#include "tests/unit/unit.h"

enum { LINK, SAVED, RECORD, ANY = 2 };
enum { CALLER_SP = 0x7000000, CALLER_FP = 0x7000100, RETURN_ADDRESS = 0x5550, GARBAGE = 0xbad0 };

struct line {
    uint64_t pc, depth, place, whole;
};

struct piece {
    uint64_t start, end, frame_bytes, unused;
    struct line lines[];
};

extern const struct piece small_method, large_method, leaf_call, text_search, stubs_of_method,
    resolving_stub, filling_stub, handling_stub, exception_stub, safepoint_stub, interpreter;
extern const uint32_t writers[][2];

static int read_own(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    memcpy(out, (const void *)address, size);
    return 0;
}

/* Those by `bl`. */
static bool is_described_call(void *context, uint64_t pc)
{
    (void)context;
    return ((const uint32_t *)pc)[-1] >> 26 == 0x25;
}

static void look(const struct piece *piece, uint64_t pc, struct lookahead *out)
{
    const struct lookahead_code code = {.start = piece->start,
                                        .end = piece->end,
                                        .memory = {read_own, NULL},
                                        .jdk = 25,
                                        .is_interpreter = piece == &interpreter,
                                        .is_method = piece->frame_bytes != 0,
                                        .is_described_call = is_described_call};
    lookahead_run(&code, pc, out);
}

static uint64_t evaluate(const struct line *line, struct expression expression)
{
    uint64_t value = GARBAGE;
    if (expression.base == REGISTER_SP)
        value = CALLER_SP - line->depth;
    else if (expression.base == REGISTER_FP && line->place != SAVED)
        value = line->place == LINK ? CALLER_FP : CALLER_SP - 16;
    else if (expression.base == REGISTER_RETURN_ADDRESS && line->place == LINK)
        value = RETURN_ADDRESS;
    value += expression.offsets[0];
    for (size_t i = 1; i <= expression.loads; i++) {
        bool is_saved = line->place != LINK && (value == CALLER_SP - 8 || value == CALLER_SP - 16);
        value = !is_saved ? GARBAGE : value == CALLER_SP - 8 ? RETURN_ADDRESS : CALLER_FP;
        value += expression.offsets[i];
    }
    return value;
}

static struct caller_rule caller_at(const struct piece *piece, uint64_t pc)
{
    struct lookahead ahead;
    struct caller_rule exits[LOOKAHEAD_EXIT_LIMIT];
    int64_t size = (int64_t)piece->frame_bytes;
    look(piece, pc, &ahead);
    if (ahead.end != LOOKAHEAD_USUAL_FRAME) {
        assert_int_equal(lookahead_exits(&ahead, false, exits), 1);
        return exits[0];
    }
    exits[0] = lookahead_caller(&ahead, lookahead_stack_word(&ahead, size - 8), size);
    exits[0].fp = lookahead_stack_word(&ahead, size - 16);
    return exits[0];
}

static void check_every_line(void **state)
{
    const struct piece *piece = *state;
    assert_true(piece->lines[0].pc);
    for (const struct line *line = piece->lines; line->pc; line++) {
        struct caller_rule rule = caller_at(piece, line->pc);
        if (evaluate(line, rule.pc) != RETURN_ADDRESS || evaluate(line, rule.sp) != CALLER_SP ||
            evaluate(line, rule.fp) != CALLER_FP)
            fail_msg("a wrong caller before instruction %td", line - piece->lines);
        if (line->whole != ANY &&
            frame_is_whole_compiled(&(struct interrupted){.pc = line->pc}) != line->whole)
            fail_msg("the agent is wrong before instruction %td", line - piece->lines);
    }
}

static void an_exception_keeps_its_pc_in_x3(void **state)
{
    (void)state;
    for (uint64_t pc = exception_stub.end - 8; pc < exception_stub.end; pc += INSTRUCTION_BYTES)
        assert_true(expression_equals(caller_at(&exception_stub, pc).pc, expression_of(3)));
}

static void a_safepoint_has_no_caller_until_it_has_stored_one(void **state)
{
    (void)state;
    uint64_t stored = safepoint_stub.end - 8;
    for (uint64_t pc = safepoint_stub.start; pc <= stored; pc += INSTRUCTION_BYTES) {
        struct lookahead ahead;
        look(&safepoint_stub, pc, &ahead);
        assert_int_equal(ahead.end, pc < stored ? LOOKAHEAD_LOST : LOOKAHEAD_RETURN);
    }
}

static void an_interpreted_frame_is_used_once_its_last_slots_are_filled(void **state)
{
    (void)state;
    uintptr_t stack[32] = {0};
    struct interrupted at = {.sp = (uintptr_t)stack, .fp = (uintptr_t)(stack + 10)};
    for (const struct line *line = interpreter.lines; line->pc; line++) {
        struct lookahead ahead;
        look(&interpreter, line->pc, &ahead);
        assert_int_equal(ahead.end,
                         line->whole == 1 ? LOOKAHEAD_FRAME_IN_USE : LOOKAHEAD_FRAME_BEGUN);
        struct caller_rule rule = lookahead_caller_of_begun_frame(&ahead);
        assert_int_equal(evaluate(line, rule.pc), RETURN_ADDRESS);
        assert_int_equal(evaluate(line, rule.fp), CALLER_FP);
        assert_true(expression_equals(rule.sp, expression_of(19)));
        at.pc = line->pc;
        if (line->whole != ANY)
            assert_int_equal(frame_is_whole_interpreted(&at, (uintptr_t)(stack + 32)), line->whole);
    }
}

static void a_trampoline_gives_its_callee(void **state)
{
    (void)state;
    uint64_t start = stubs_of_method.start;
    const struct memory_copy code = {start, (const uint8_t *)start, stubs_of_method.end - start};
    assert_int_equal(java_code_callee(&code, start), 0x7f0012345678);
    assert_int_equal(java_code_callee(&code, start + 16), start + 16);
    assert_int_equal(java_code_callee(&code, start - 4096), start - 4096);
}

static void every_changed_register_is_known(void **state)
{
    (void)state;
    for (size_t i = 0; writers[i][0]; i++) {
        struct instruction_fields fields;
        assert_true(instruction_read_fields((const uint8_t *)writers[i], 4, &fields));
        if (fields.written != writers[i][1])
            fail_msg("instruction %zu changes %#x", i, fields.written);
    }
}

#define PIECE(piece)                                                \
    {                                                               \
#piece, check_every_line, .initial_state = (void *)&(piece) \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIECE(small_method),
        PIECE(large_method),
        PIECE(leaf_call),
        PIECE(text_search),
        PIECE(stubs_of_method),
        PIECE(resolving_stub),
        PIECE(filling_stub),
        PIECE(handling_stub),
        PIECE(exception_stub),
        cmocka_unit_test(an_exception_keeps_its_pc_in_x3),
        cmocka_unit_test(a_safepoint_has_no_caller_until_it_has_stored_one),
        cmocka_unit_test(an_interpreted_frame_is_used_once_its_last_slots_are_filled),
        cmocka_unit_test(a_trampoline_gives_its_callee),
        cmocka_unit_test(every_changed_register_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
