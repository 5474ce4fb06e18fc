/* Which module had an address at a time, between readings of /proc/modules. */
#include "collector/kernel/kernel_modules.h"
#include "symbolizer/base/units.h"
#include "tests/unit/unit.h"

#define EXT4 "ext4 8192 1 - Live 0xffffffffc0000000\n"
#define LOOP "loop 16384 0 - Live 0xffffffffc0010000 (E)\n"

static const char *owner(const struct kernel_modules *modules, uint64_t offset, uint64_t time_ns)
{
    const struct kernel_module *module =
        kernel_modules_find(modules, 0xffffffffc0000000 + offset, time_ns);
    return module ? module->name : "none";
}

static void a_module_has_its_own_addresses_only(void **state)
{
    (void)state;
    struct kernel_modules modules = {0};
    kernel_modules_update(&modules, EXT4 "garbage\nhidden 4096 0 - Live 0x0000000000000000\n", 10);
    kernel_modules_update(&modules, LOOP EXT4 "brd 4096 0 a,b, Loading 0xffffffffc0012000", 20);
    assert_string_equal(owner(&modules, 0x1fff, 15), "ext4");
    assert_string_equal(owner(&modules, 0x2000, 15), "none");
    assert_string_equal(owner(&modules, 0x10000, 15), "loop");
    assert_string_equal(owner(&modules, 0x10000, 5), "none");
    assert_string_equal(owner(&modules, 0x12000, 15), "brd");
    kernel_modules_free(&modules);
}

static void an_address_that_changed_hands_has_no_owner_in_between(void **state)
{
    (void)state;
    struct kernel_modules modules = {0};
    kernel_modules_update(&modules, LOOP EXT4, 10);
    for (uint64_t time_ns = 20; time_ns <= 30; time_ns += 10)
        kernel_modules_update(&modules, "brd 4096 0 - Live 0xffffffffc0011000\n" EXT4, time_ns);
    assert_string_equal(owner(&modules, 0x11000, 5), "loop");
    assert_string_equal(owner(&modules, 0x11000, 15), "none");
    assert_string_equal(owner(&modules, 0x11000, 25), "brd");
    assert_string_equal(owner(&modules, 0x10000, 25), "none");
    assert_string_equal(owner(&modules, 0, 15), "ext4");
    kernel_modules_update(&modules, EXT4, 100 * NS_PER_SECOND);
    kernel_modules_update(&modules, EXT4, 200 * NS_PER_SECOND);
    assert_int_equal(modules.known.count, 1);
    kernel_modules_free(&modules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_module_has_its_own_addresses_only),
        cmocka_unit_test(an_address_that_changed_hands_has_no_owner_in_between),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
