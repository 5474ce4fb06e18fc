/* From every instruction of frames as HotSpot builds them, the look ahead finds the return address
 * and the caller's rbp. The expected places are counted by hand from the instructions before. */
#include "symbolizer/arch/lookahead.h"
#include "symbolizer/base/memory.h"
#include "tests/unit/copied_memory.h"
#include "tests/unit/unit.h"

enum { CODE_ADDRESS = 0x10000, IN_REGISTER = -1 };

/* An instruction, and before it runs, where the two are from `base`. */
struct line {
    const char *bytes;
    size_t length;
    enum register_number base;
    int return_address;
    int saved_fp;
};
#define CODE(bytes) bytes, sizeof(bytes) - 1

static bool no_call_is_described(void *context, uint64_t pc)
{
    (void)context;
    (void)pc;
    return false;
}

static void look(const void *bytes, size_t size, size_t offset, bool is_interpreter,
                 struct lookahead *out)
{
    struct memory_copy copy = {CODE_ADDRESS, bytes, size};
    const struct lookahead_code code = {
        .start = CODE_ADDRESS,
        .end = CODE_ADDRESS + size,
        .memory = {read_copied_memory, &copy},
        .is_interpreter = is_interpreter,
        .is_described_call = no_call_is_described,
    };
    lookahead_run(&code, CODE_ADDRESS + offset, out);
}

static void assert_same(struct expression found, struct expression expected)
{
    assert_memory_equal(&found, &expected, sizeof(found));
}

static struct expression slot(enum register_number base, int offset)
{
    return expression_load(expression_plus(expression_of(base), offset));
}

static void check_every_line(const struct line *lines, size_t count, enum lookahead_end end)
{
    uint8_t code[256];
    size_t size = 0;
    for (size_t i = 0; i < count; size += lines[i++].length)
        memcpy(code + size, lines[i].bytes, lines[i].length);

    for (size_t i = 0, offset = 0; i < count; offset += lines[i++].length) {
        struct lookahead ahead;
        look(code, size, offset, false, &ahead);
        assert_int_equal(ahead.end, end);
        assert_same(lookahead_stack_word(&ahead, 0), slot(lines[i].base, lines[i].return_address));
        assert_same(ahead.registers[REGISTER_RBP], lines[i].saved_fp == IN_REGISTER
                                                       ? expression_of(REGISTER_RBP)
                                                       : slot(lines[i].base, lines[i].saved_fp));
    }
}

static void prologue_and_epilogue_without_a_frame_pointer(void **state)
{
    (void)state;
    static const struct line lines[] = {
        {CODE("\x89\x84\x24\x00\xc0\xfe\xff"), REGISTER_RSP, 0, IN_REGISTER}, /* stack bang */
        {CODE("\x55"), REGISTER_RSP, 0, IN_REGISTER},                         /* push rbp */
        {CODE("\x48\x83\xec\x30"), REGISTER_RSP, 8, 0},                       /* sub rsp, 48 */
        {CODE("\x48\x8b\xee"), REGISTER_RSP, 56, 48},                         /* mov rbp, rsi */
        {CODE("\xff\x74\x24\x08"), REGISTER_RSP, 56, 48},                     /* push [rsp+8] */
        {CODE("\x8f\x04\x24"), REGISTER_RSP, 64, 56},                         /* pop [rsp] */
        {CODE("\xc5\xf8\x77"), REGISTER_RSP, 56, 48},                         /* vzeroupper */
        {CODE("\x48\x83\xc4\x30"), REGISTER_RSP, 56, 48},                     /* add rsp, 48 */
        {CODE("\x5d"), REGISTER_RSP, 8, 0},                                   /* pop rbp */
        {CODE("\x49\x3b\x67\x28"), REGISTER_RSP, 0, IN_REGISTER},             /* return poll */
        {CODE("\x77\x40"), REGISTER_RSP, 0, IN_REGISTER},                     /* ja */
        {CODE("\xc3"), REGISTER_RSP, 0, IN_REGISTER},                         /* ret */
    };
    check_every_line(lines, ARRAY_COUNT(lines), LOOKAHEAD_RETURN);
}

static void a_stub_that_aligns_its_stack_and_loops(void **state)
{
    (void)state;
    static const struct line lines[] = {
        {CODE("\x55"), REGISTER_RSP, 0, IN_REGISTER},       /* push rbp */
        {CODE("\x48\x8b\xec"), REGISTER_RSP, 8, 0},         /* mov rbp, rsp */
        {CODE("\x48\x29\xcc"), REGISTER_RBP, 8, 0},         /* sub rsp, rcx */
        {CODE("\x48\x83\xe4\xe0"), REGISTER_RBP, 8, 0},     /* and rsp, -32 */
        {CODE("\x48\xff\xca"), REGISTER_RBP, 8, 0},         /* again: dec rdx */
        {CODE("\x74\x02"), REGISTER_RBP, 8, 0},             /* je done */
        {CODE("\xeb\xf9"), REGISTER_RBP, 8, 0},             /* jmp again */
        {CODE("\xe8\x00\x10\x00\x00"), REGISTER_RBP, 8, 0}, /* done: call */
        {CODE("\xc9"), REGISTER_RBP, 8, 0},                 /* leave */
        {CODE("\xc3"), REGISTER_RSP, 0, IN_REGISTER},       /* ret */
    };
    check_every_line(lines, ARRAY_COUNT(lines), LOOKAHEAD_RETURN);
}

static void a_dispatch_stub_has_no_frame(void **state)
{
    (void)state;
    static const struct line lines[] = {
        {CODE("\x8b\x46\x08"), REGISTER_RSP, 0, IN_REGISTER},     /* mov eax, [rsi+8] */
        {CODE("\x48\x8b\x58\x10"), REGISTER_RSP, 0, IN_REGISTER}, /* mov rbx, [rax+16] */
        {CODE("\xff\x63\x40"), REGISTER_RSP, 0, IN_REGISTER},     /* jmp [rbx+64] */
    };
    check_every_line(lines, ARRAY_COUNT(lines), LOOKAHEAD_INDIRECT_JUMP);
}

static void the_interpreter_holds_the_return_address_in_a_register_on_entry(void **state)
{
    (void)state;
    /* pop rax; push 0; push rax; push rbp; mov rbp, rsp; push r13 */
    static const char code[] = "\x58\x6a\x00\x50\x55\x48\x8b\xec\x41\x55";
    struct lookahead ahead;
    look(CODE(code), 0, true, &ahead);
    assert_int_equal(ahead.end, LOOKAHEAD_FRAME_BEGUN);
    assert_same(lookahead_stack_word(&ahead, 8), slot(REGISTER_RSP, 0));
    look(CODE(code), 1, true, &ahead);
    assert_same(lookahead_stack_word(&ahead, 8), expression_of(REGISTER_RAX));
}

static void the_interpreters_frame_is_gone_after_leave(void **state)
{
    (void)state;
    /* mov rbx, [rbp-8]; leave; pop r13; mov rsp, rbx; jmp r13 */
    static const char code[] = "\x48\x8b\x5d\xf8\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5";
    struct lookahead ahead;
    look(CODE(code), 0, true, &ahead);
    assert_int_equal(ahead.end, LOOKAHEAD_FRAME_IN_USE);
    look(CODE(code), 5, true, &ahead);
    assert_int_equal(ahead.end, LOOKAHEAD_INDIRECT_JUMP);
    assert_same(ahead.registers[ahead.target], slot(REGISTER_RSP, 0));
    assert_same(ahead.registers[REGISTER_RSP], expression_of(REGISTER_RBX));
}

static void a_return_counts_for_more_than_a_jump_on_the_way(void **state)
{
    (void)state;
    /* je on; jmp r10; on: pop rbp; ret */
    struct lookahead ahead;
    look(CODE("\x74\x03\x41\xff\xe2\x5d\xc3"), 0, false, &ahead);
    assert_int_equal(ahead.end, LOOKAHEAD_RETURN);
    assert_same(lookahead_stack_word(&ahead, 0), slot(REGISTER_RSP, 8));
}

static void code_with_no_way_out_says_nothing(void **state)
{
    (void)state;
    /* again: push rax; jmp again */
    struct lookahead ahead;
    look(CODE("\x50\xeb\xfd"), 0, false, &ahead);
    assert_int_equal(ahead.end, LOOKAHEAD_LOST);
    look(CODE("\x90\xf4\xc3"), 0, false, &ahead);
    assert_int_equal(ahead.end, LOOKAHEAD_LOST);
}

static void random_bytes_give_expressions_within_their_bounds(void **state)
{
    (void)state;
    uint64_t seed = 1, code[64];
    for (int round = 0; round < 20000; round++) {
        for (size_t i = 0; i < ARRAY_COUNT(code); i++)
            code[i] = unit_random(&seed);
        struct lookahead ahead;
        look(code, sizeof(code), 0, round % 2, &ahead);
        assert_in_range(lookahead_stack_word(&ahead, 0).loads, 0, EXPRESSION_LOAD_LIMIT);
        assert_in_range(ahead.target, 0, REGISTER_COUNT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prologue_and_epilogue_without_a_frame_pointer),
        cmocka_unit_test(a_stub_that_aligns_its_stack_and_loops),
        cmocka_unit_test(a_dispatch_stub_has_no_frame),
        cmocka_unit_test(the_interpreter_holds_the_return_address_in_a_register_on_entry),
        cmocka_unit_test(the_interpreters_frame_is_gone_after_leave),
        cmocka_unit_test(a_return_counts_for_more_than_a_jump_on_the_way),
        cmocka_unit_test(code_with_no_way_out_says_nothing),
        cmocka_unit_test(random_bytes_give_expressions_within_their_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
