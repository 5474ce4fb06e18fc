/* A process's list of build ids. */
#include "symbolizer/profile/build_ids.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

static void check_id(struct buffer *list, const char *library, const char *expected)
{
    char *id = build_ids_find(buffer_text(list), library);
    assert_string_equal(id, expected);
    free(id);
}

static void two_files_of_one_name_have_no_id(void **state)
{
    (void)state;
    struct buffer list = {0}, later = {0};
    build_ids_add(&list, "libc.so.6", "c0");
    build_ids_add(&list, "plugin.so", "01");
    build_ids_add(&later, "libc.so.6", "c0");
    build_ids_add(&later, "plugin.so", "02");
    build_ids_add(&later, "c0", "ff");
    build_ids_merge(&list, &later);
    build_ids_add(&list, "plugin.so", "01");
    check_id(&list, "libc.so.6", "c0");
    check_id(&list, "c0", "ff");
    check_id(&list, "plugin.so", "");
    check_id(&list, "libc.so", "");
    buffer_free(&list);
    buffer_free(&later);
}

static void a_full_list_takes_no_new_name_but_still_notices_another_file(void **state)
{
    (void)state;
    struct buffer list = {0};
    char name[32];
    for (int i = 0; i < 2000; i++) {
        snprintf(name, sizeof(name), "lib%d.so", i);
        build_ids_add(&list, name, "0123456789abcdef");
    }
    check_id(&list, name, "");
    build_ids_add(&list, "lib0.so", "ff");
    check_id(&list, "lib0.so", "");
    check_id(&list, "lib1.so", "0123456789abcdef");
    buffer_free(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_files_of_one_name_have_no_id),
        cmocka_unit_test(a_full_list_takes_no_new_name_but_still_notices_another_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
