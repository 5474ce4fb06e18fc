/* The states of compiled code in which the agent must not call AsyncGetCallTrace. */
#include "jvmagent/frame_x86_64.h"
#include "tests/unit/unit.h"

enum { STACK_WORDS = 16, FRAME_START = 8 };

static void a_frame_is_extended_while_its_true_end_is_in_rcx_or_on_top(void **state)
{
    (void)state;
    uintptr_t stack[STACK_WORDS] = {0};
    uintptr_t true_sp = (uintptr_t)&stack[FRAME_START];
    assert_false(frame_is_extended(&(struct interrupted){.sp = true_sp, .rcx = true_sp}));

    for (size_t top = 0; top < FRAME_START; top++) {
        uintptr_t sp = (uintptr_t)&stack[top];
        assert_false(frame_is_extended(&(struct interrupted){.sp = sp}));
        assert_true(frame_is_extended(&(struct interrupted){.sp = sp, .rcx = true_sp}));
        stack[top] = true_sp;
        assert_true(frame_is_extended(&(struct interrupted){.sp = sp}));
    }
}

static void a_frame_is_dismantled_once_the_stack_pointer_has_left_it(void **state)
{
    (void)state;
    /* add rsp, 16; pop rbp; cmp rsp, [r15 + 40]; ja safepoint; ret */
    static const uint8_t epilogue[] = {0x48, 0x83, 0xc4, 0x10, 0x5d, 0x49, 0x3b, 0x67,
                                       0x28, 0x0f, 0x87, 0x01, 0x00, 0x00, 0x00, 0xc3};
    static const size_t later_starts[] = {4, 5, 9, 15};
    assert_false(frame_is_dismantled((uintptr_t)epilogue));
    for (size_t i = 0; i < sizeof(later_starts) / sizeof(later_starts[0]); i++)
        assert_true(frame_is_dismantled((uintptr_t)&epilogue[later_starts[i]]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_extended_while_its_true_end_is_in_rcx_or_on_top),
        cmocka_unit_test(a_frame_is_dismantled_once_the_stack_pointer_has_left_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
