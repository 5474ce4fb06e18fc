/* A walk by an agent's method map, through made-up code. */
#include "collector/jvm/agent/map_walk.h"
#include "tests/unit/copied_memory.h"
#include "tests/unit/unit.h"

#include <unistd.h>

enum { CODE_ADDRESS = 0x10000, STACK_ADDRESS = 0x90000, TIME_LIMIT_SECONDS = 20 };

static void code_that_returns_to_itself_ever_higher_ends_the_walk(void **state)
{
    (void)state;
    /* add rsp, 16; push rbp; ret */
    static const uint8_t bytes[] = {0x48, 0x83, 0xc4, 0x10, 0x55, 0xc3};
    const struct {
        struct agent_code_record head;
        char name[16];
    } record = {{1, CODE_ADDRESS, sizeof(bytes), 0}, "Interpreter"};
    struct agent_methods *methods = agent_methods_new();
    struct code_map *map = code_map_new(methods);
    code_map_add_stub(map, cursor_over(&record, sizeof(record)));
    struct memory_copy code = {CODE_ADDRESS, bytes, sizeof(bytes)};
    struct map_walker walker = {
        .code = map, .methods = methods, .jdk = 17, .memory = {read_copied_memory, &code}};

    struct snapshot snapshot = {.time_ns = 2, .registers.known = REGISTERS_ALL_KNOWN};
    snapshot.registers.value[REGISTER_PC] = snapshot.registers.value[REGISTER_FP] = CODE_ADDRESS;
    snapshot.registers.value[REGISTER_SP] = STACK_ADDRESS;
    struct walked_stack stack = {0};
    struct hotspot_walk walk = {&snapshot, &stack, .position = {snapshot.registers, true}};
    alarm(TIME_LIMIT_SECONDS);
    assert_false(map_walk(&walker, &walk, 100));
    assert_int_equal(stack.incomplete, CAUSE_INTERPRETED_FRAME);
    assert_int_equal(stack.frames.count, 0);
    assert_true(walk.position.registers.value[REGISTER_SP] > STACK_ADDRESS);
    code_map_free(map);
    agent_methods_free(methods);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_that_returns_to_itself_ever_higher_ends_the_walk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
