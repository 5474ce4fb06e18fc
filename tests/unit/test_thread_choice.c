/* Which threads `--filter` and `--thread` take, when a name may have been cut by the kernel. */
#include "collector/pipeline/thread_choice.h"
#include "tests/unit/unit.h"

#define WHOLE_NAME "http-nio-8080-exec-12"
#define CUT_NAME "http-nio-8080-e"

static bool may_take(const char *pattern, const char *name, bool is_java)
{
    struct session_settings settings = {.plan.thread_patterns = {&pattern, 1, 1}};
    struct session_shared shared = {.settings = &settings};
    struct thread_choice *choice = thread_choice_new(&shared);
    const struct sampled_thread thread = {.tid = 7, .name = name, .is_java = is_java};
    bool is_taken = thread_choice_may_take(choice, &thread);
    thread_choice_free(choice);
    return is_taken;
}

static void a_cut_name_is_taken_if_it_begins_the_pattern(void **state)
{
    (void)state;
    assert_true(may_take(WHOLE_NAME, CUT_NAME, false));
    assert_true(may_take("http-nio-8080-exec-*", CUT_NAME, false));
    assert_true(may_take("http-*", CUT_NAME, false));
    assert_false(may_take("http-nio-9090-exec-*", CUT_NAME, false));
}

static void a_whole_name_must_fit_the_pattern(void **state)
{
    (void)state;
    assert_true(may_take(WHOLE_NAME, WHOLE_NAME, true));
    assert_false(may_take(WHOLE_NAME, CUT_NAME, true));
    assert_false(may_take(WHOLE_NAME, "http-nio-8080-", false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_name_is_taken_if_it_begins_the_pattern),
        cmocka_unit_test(a_whole_name_must_fit_the_pattern),
    };
    return cmocka_run_group_tests_name("thread choice", tests, NULL, NULL);
}
