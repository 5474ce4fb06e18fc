/* The states of a compiled frame in which the agent must not call AsyncGetCallTrace. */
#include "symbolizer/arch/agent_frame.h"
#include "tests/unit/unit.h"

#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STACK_WORDS = 16, FRAME_START = 8 };

/* An instruction, and whether the frame is whole just before it. */
struct step {
    const char *bytes;
    size_t length;
    bool is_whole;
};
#define WHOLE(bytes) ((struct step){bytes, sizeof(bytes) - 1, true})
#define MOVED(bytes) ((struct step){bytes, sizeof(bytes) - 1, false})
#define CALL "\xe8\x01\x02\x03\x04"
#define JUMP "\xeb\x80"

/* The code ends where memory does. The stack pointer stays aligned, so the code alone must tell. */
static void assert_steps(const struct step *steps, size_t count)
{
    size_t page = (size_t)getpagesize();
    uint8_t *memory =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(memory + page, page, PROT_NONE), 0);
    alignas(16) uintptr_t stack[STACK_WORDS] = {0};
    uint8_t *code = memory + page;
    for (size_t i = count; i-- > 0;) {
        code -= steps[i].length;
        memcpy(code, steps[i].bytes, steps[i].length);
    }
    for (size_t i = 0; i < count; code += steps[i++].length) {
        const struct interrupted at = {.pc = (uintptr_t)code, .sp = (uintptr_t)stack};
        if (frame_is_whole_compiled(&at) != steps[i].is_whole)
            fail_msg("wrong before instruction %zu", i);
    }
    munmap(memory, 2 * page);
}
#define ASSERT_STEPS(...)                            \
    assert_steps((const struct step[]){__VA_ARGS__}, \
                 sizeof((const struct step[]){__VA_ARGS__}) / sizeof(struct step))

static void a_frame_is_gone_from_the_middle_of_its_epilogue_on(void **state)
{
    (void)state;
    ASSERT_STEPS(WHOLE(CALL),                       /* call */
                 WHOLE("\x48\x83\xc4\x10"),         /* add rsp, 16 */
                 MOVED("\x5d"),                     /* pop rbp */
                 MOVED("\x49\x3b\x67\x28"),         /* cmp rsp, [r15 + 40] */
                 MOVED("\x0f\x87\x01\x00\x00\x00"), /* ja safepoint */
                 MOVED("\xc3"));                    /* ret */
}

static void an_epilogue_need_not_pop(void **state)
{
    (void)state;
    ASSERT_STEPS(WHOLE("\x48\x83\xc4\x18"), /* add rsp, 24 */
                 MOVED("\xc3"));            /* ret */
}

static void a_frame_is_not_there_in_the_middle_of_its_prologue(void **state)
{
    (void)state;
    ASSERT_STEPS(WHOLE("\x55"),             /* push rbp, which the unaligned stack gives away */
                 MOVED("\x48\x83\xec\x30"), /* sub rsp, 48 */
                 WHOLE(JUMP));
}

static void the_scan_ends_where_code_may(void **state)
{
    (void)state;
    ASSERT_STEPS(WHOLE(CALL), WHOLE("\xf4"));                 /* hlt */
    ASSERT_STEPS(WHOLE(CALL), WHOLE("\xcc"));                 /* int3 */
    ASSERT_STEPS(WHOLE(CALL), WHOLE("\x0f\x0b"));             /* ud2 */
    ASSERT_STEPS(WHOLE(CALL), WHOLE("\x0f\xff\x00"));         /* deoptimised */
    ASSERT_STEPS(WHOLE(CALL), WHOLE("\x06"));                 /* no instruction */
    ASSERT_STEPS(WHOLE(CALL), WHOLE("\xe9\x40\x00\x00\x00")); /* jmp far ahead */
    ASSERT_STEPS(WHOLE(CALL), WHOLE("\x41\xff\xe2"));         /* jmp r10 */
    ASSERT_STEPS(WHOLE("\xc9"), MOVED("\xc3"));               /* leave; ret */
    ASSERT_STEPS(WHOLE("\x48\x8b\xe5"), MOVED("\x5d"));       /* mov rsp, rbp; pop rbp */
}

static void a_frame_is_covered_from_a_push_to_its_pop(void **state)
{
    (void)state;
    ASSERT_STEPS(WHOLE("\x56"),         /* push rsi */
                 MOVED("\x51"),         /* push rcx */
                 MOVED("\x48\x3b\xf1"), /* cmp rsi, rcx */
                 MOVED("\x74\x40"),     /* je */
                 MOVED("\x56"),         /* push rsi */
                 MOVED(CALL),           /* call */
                 MOVED("\x5e"),         /* pop rsi */
                 MOVED("\x59"),         /* pop rcx */
                 MOVED("\x5e"),         /* pop rsi */
                 WHOLE(JUMP));
}

static void a_frame_is_covered_while_a_barrier_has_saved_registers(void **state)
{
    (void)state;
    ASSERT_STEPS(WHOLE("\x48\x83\xec\x10"), /* sub rsp, 16 */
                 MOVED("\x48\x89\x04\x24"), /* mov [rsp], rax */
                 MOVED(CALL),               /* call */
                 MOVED("\xeb\x05"),         /* jmp over the next */
                 MOVED(CALL),               /* call */
                 MOVED("\x48\x8b\x04\x24"), /* mov rax, [rsp] */
                 MOVED("\x48\x83\xc4\x10"), /* add rsp, 16 */
                 WHOLE(JUMP));
}

static void a_frame_is_covered_while_its_top_is_unaligned_or_kept_elsewhere(void **state)
{
    (void)state;
    alignas(16) uintptr_t stack[STACK_WORDS] = {0};
    static const char code[] = JUMP JUMP;
    uintptr_t pc = (uintptr_t)&code[2], true_sp = (uintptr_t)&stack[FRAME_START];
    assert_true(
        frame_is_whole_compiled(&(struct interrupted){.pc = pc, .sp = true_sp, .other = true_sp}));

    for (size_t top = 0; top < FRAME_START; top++) {
        uintptr_t sp = (uintptr_t)&stack[top];
        assert_int_equal(frame_is_whole_compiled(&(struct interrupted){.pc = pc, .sp = sp}),
                         top % 2 == 0);
        assert_false(
            frame_is_whole_compiled(&(struct interrupted){.pc = pc, .sp = sp, .other = true_sp}));
        stack[top] = true_sp;
        assert_false(frame_is_whole_compiled(&(struct interrupted){.pc = pc, .sp = sp}));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_gone_from_the_middle_of_its_epilogue_on),
        cmocka_unit_test(an_epilogue_need_not_pop),
        cmocka_unit_test(a_frame_is_not_there_in_the_middle_of_its_prologue),
        cmocka_unit_test(the_scan_ends_where_code_may),
        cmocka_unit_test(a_frame_is_covered_from_a_push_to_its_pop),
        cmocka_unit_test(a_frame_is_covered_while_a_barrier_has_saved_registers),
        cmocka_unit_test(a_frame_is_covered_while_its_top_is_unaligned_or_kept_elsewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
