/* Mappings, and steps through generated code on stacks that are laid out by hand. */
#include "symbolizer/base/memory.h"
#include "symbolizer/unwind/native_step.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

#define FULL SUBJECT("library-full.so")

enum { LIBRARY = 0x100000, JIT = 0x500000, STACK = 0x900000 };

static void new_mappings_cut_those_under_them(void **state)
{
    (void)state;
    enum { ADDRESSES = 200 };
    struct {
        int owner;
        uint64_t file_offset;
    } model[ADDRESSES] = {0};
    struct address_space *space = address_space_new();
    uint64_t seed = 5;
    for (int owner = 1; owner < 300; owner++) {
        char path[16];
        snprintf(path, sizeof(path), "%d", owner);
        uint64_t size = 1 + unit_random(&seed) % 20;
        uint64_t start = unit_random(&seed) % (ADDRESSES - size);
        uint64_t generation = address_space_generation(space);
        address_space_map(space, &(struct mapping){start, start + size, 1000, path, NULL, 0});
        assert_int_not_equal(address_space_generation(space), generation);
        for (uint64_t i = 0; i < size; i++) {
            model[start + i].owner = owner;
            model[start + i].file_offset = 1000 + i;
        }
        struct address_space *copy = address_space_copy(space);
        address_space_free(space);
        space = copy;
        for (uint64_t address = 0; address < ADDRESSES; address++) {
            const struct mapping *found = address_space_find(space, address);
            assert_int_equal(found ? strtol(found->path, NULL, 10) : 0, model[address].owner);
            assert_int_equal(found ? found->file_offset + address - found->start : 0,
                             model[address].file_offset);
        }
    }
    address_space_free(space);
}

static struct address_space *library_and_jit(struct elf_cache *cache)
{
    struct address_space *space = address_space_new();
    struct elf_module *module = open_module(cache, FULL);
    address_space_map(
        space, &(struct mapping){LIBRARY + 0x1000, LIBRARY + 0x2000, 0x1000, FULL, module, 0});
    address_space_map(space, &(struct mapping){.start = JIT, .end = JIT + 0x1000, .path = ""});
    elf_module_release(module);
    return space;
}

static void rules_go_with_their_mapping(void **state)
{
    struct address_space *space = library_and_jit(*state);
    uint64_t pc = LIBRARY + address_of_symbol(FULL, "library_run");
    struct frame_rule at_entry = frame_rule_at_offset(REGISTER_SP, 8);
    assert_memory_equal(address_space_rule(space, pc, true), &at_entry, sizeof(at_entry));

    assert_int_equal(address_space_rule(space, pc, true)->kind, FRAME_RULE_OFFSET);
    address_space_map(space, &(struct mapping){.start = LIBRARY, .end = JIT, .path = ""});
    assert_int_equal(address_space_rule(space, pc, true)->kind, FRAME_RULE_NONE);
    address_space_free(space);
}

struct laid_out_stack {
    uint64_t pc;
    uint64_t frame_pointer;
    uint64_t words[4];
    bool cut;
};

static enum native_step_result step_from(struct address_space *space,
                                         const struct laid_out_stack *stack,
                                         struct walk_position *position)
{
    struct snapshot snapshot = {.stack = {STACK, (uint8_t *)stack->words, sizeof(stack->words)},
                                .stack_cut = stack->cut};
    *position = (struct walk_position){.registers.known = REGISTERS_ALL_KNOWN, .interrupted = true};
    position->registers.value[REGISTER_PC] = stack->pc;
    position->registers.value[REGISTER_SP] = STACK;
    position->registers.value[REGISTER_FP] = stack->frame_pointer;
    enum cause cause = CAUSE_NONE;
    enum native_step_result result = native_step(space, &snapshot, position, &cause);
    assert_int_equal(cause != CAUSE_NONE, result == NATIVE_FAILED);
    return result;
}

static void generated_code_is_left_by_its_frame_pointer(void **state)
{
    struct address_space *space = library_and_jit(*state);
    struct walk_position position;
    struct laid_out_stack stack = {JIT + 1, STACK + 16, {1, 2, STACK + 99, JIT + 50}, false};
    assert_int_equal(step_from(space, &stack, &position), NATIVE_STEPPED);
    assert_int_equal(position.registers.value[REGISTER_PC], JIT + 50);
    assert_int_equal(position.registers.value[REGISTER_SP], STACK + 32);
    assert_int_equal(position.registers.value[REGISTER_FP], STACK + 99);
    assert_int_equal(position.registers.known,
                     1 << REGISTER_PC | 1 << REGISTER_SP | 1 << REGISTER_FP);

    /* The caller's frame pointer has been pushed, and not yet replaced. */
    stack =
        (struct laid_out_stack){JIT + 1, STACK + 16, {STACK + 16, JIT + 20, 3, JIT + 50}, false};
    assert_int_equal(step_from(space, &stack, &position), NATIVE_STEPPED);
    assert_int_equal(position.registers.value[REGISTER_PC], JIT + 20);

    stack = (struct laid_out_stack){JIT + 1, STACK + 64, {1, 2, 3, 4}, true};
    assert_int_equal(step_from(space, &stack, &position), NATIVE_BEYOND_COPY);
    address_space_free(space);
}

static void a_doubtful_step_fails_and_names_no_caller(void **state)
{
    uint64_t function = LIBRARY + address_of_symbol(FULL, "library_run");
    const struct laid_out_stack stacks[] = {
        /* The frame pointer is still the caller's. */
        {JIT + 1, STACK + 16, {JIT + 20, 2, 3, JIT + 50}, false},
        /* It leads to no code, or to a function pointer. */
        {JIT + 1, STACK + 16, {1, 2, 3, STACK}, false},
        {JIT + 1, STACK + 16, {1, 2, 3, function}, false},
        /* It is no address in this stack. */
        {JIT + 1, STACK - 16, {1, 2, 3, JIT + 50}, false},
        {JIT + 1, STACK + 64, {1, 2, 3, JIT + 50}, false},
        /* The pc is in no mapping. */
        {JIT - 9, STACK + 16, {1, 2, 3, JIT + 50}, false},
        /* A described frame whose return address is none. */
        {function, 0, {function}, false},
        {function, 0, {0}, false},
    };
    struct address_space *space = library_and_jit(*state);
    for (size_t i = 0; i < ARRAY_COUNT(stacks); i++) {
        struct walk_position position;
        assert_int_equal(step_from(space, &stacks[i], &position), NATIVE_FAILED);
        assert_int_equal(position.registers.value[REGISTER_PC], stacks[i].pc);
    }
    address_space_free(space);
}

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_mappings_cut_those_under_them),
        cmocka_unit_test(rules_go_with_their_mapping),
        cmocka_unit_test(generated_code_is_left_by_its_frame_pointer),
        cmocka_unit_test(a_doubtful_step_fails_and_names_no_caller),
    };
    return cmocka_run_group_tests(tests, set_up_cache, tear_down_cache);
}
