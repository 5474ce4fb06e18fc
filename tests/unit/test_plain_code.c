/* Skipping instructions, against decoding them one by one. */
#include "symbolizer/arch/instruction.h"
#include "symbolizer/arch/java_code.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { CODE_BYTES = 48, TRIES = 50000 };

static void assert_plain(const uint8_t *code, size_t skipped, size_t limit)
{
    struct instruction next;
    size_t offset = 0;
    for (; offset < skipped; offset += next.length) {
        assert_true(offset < limit);
        assert_true(instruction_decode(code + offset, CODE_BYTES - offset, &next));
        assert_true(next.effect < EFFECT_CALL);
        assert_false(java_code_requests_trap(code + offset, CODE_BYTES - offset));
    }
    assert_int_equal(offset, skipped);
}

static void what_is_skipped_is_whole_instructions_that_go_on_to_the_next(void **state)
{
    (void)state;
    if (CPU_INSTRUCTION_UNIT_BYTES == 1) {
        unsigned seed = 1;
        size_t total = 0;
        for (size_t i = 0; i < TRIES; i++) {
            uint8_t code[CODE_BYTES];
            for (size_t j = 0; j < sizeof(code); j++)
                code[j] = rand_r(&seed);
            size_t skipped = instruction_skip_plain(code, sizeof(code), i % CODE_BYTES);
            assert_plain(code, skipped, i % CODE_BYTES);
            total += skipped;
        }
        assert_true(total > TRIES);
    } else {
        skip();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_skipped_is_whole_instructions_that_go_on_to_the_next),
    };
    return cmocka_run_group_tests_name("plain code", tests, NULL, NULL);
}
