#include "tests/unit/unit.h"

#include "symbolizer/profile/quality.h"
#include "symbolizer/report/report_source.h"
#include "symbolizer/views/viewer/page_quality.h"

#include <string.h>

static uint32_t add_jvm(struct profile *profile, uint32_t pid, const char *name, const char *event,
                        double samples)
{
    uint32_t process = profile_add_process(profile, pid, 0);
    profile->processes.items[process].name = profile_add_text(profile, name);
    profile->processes.items[process].java_mode = profile_add_text(profile, "outside");
    profile->processes.items[process].java_reason = profile_add_text(profile, "-Xrs");
    struct profile_sample sample = {
        .count = samples,
        .event = profile_add_event(profile, event, WEIGHT_NANOSECONDS, 0),
        .thread = profile_add_thread(profile, (struct profile_thread){.process = process}),
    };
    profile_add_sample(profile, &sample);
    return process;
}

/* The facts about a profile of 200 samples, in a report on one of its two JVMs. The samples of
 * `park` are those of `lock` as well, and must count once. */
static int describe_profile(void **state)
{
    struct profile *profile = profile_new();
    uint32_t shop = add_jvm(profile, 1, "Shop", "cpu", 150);
    add_jvm(profile, 2, "Payroll", "park", 50);
    profile_count(profile, shop, COUNTER_LOST_PREFIX "ring", 1);
    profile_count(profile, shop, COUNTER_INCOMPLETE_PREFIX "exited", 8);
    profile_count(profile, shop, COUNTER_INCOMPLETE_PREFIX "code replaced", 2);
    profile_count(profile, shop, COUNTER_TRUNCATED, 1);
    profile_add_property(profile, "kernel", "6.1");
    profile_add_property(profile, "command", "java -Dpassword=x");

    struct report_options options = {0};
    vector_push(&options.selection.pids, (struct id_range){1, 1});
    struct report report = {.options = &options, .names = string_table_new()};
    assert_int_equal(report_source_select(&report.source, profile, &options, NULL, "", NULL), 0);
    report.source.naming = naming_new(profile, &options.naming, report.names);
    struct sample_table table;
    assert_int_equal(sample_table_build(&report, TABLE_EVERYTHING, &table, NULL), 0);
    struct buffer facts = {0};
    page_quality_add(&facts, &report, &table);
    buffer_text(&facts);
    *state = facts.items;

    sample_table_free(&table);
    naming_free(report.source.naming);
    selection_free(report.source.selection);
    string_table_free(report.names);
    selection_options_free(&options.selection);
    profile_free(profile);
    return 0;
}

static int free_facts(void **state)
{
    free(*state);
    return 0;
}

static void assert_fact(const char *facts, const char *name, const char *value, bool is_warning)
{
    char expected[200];
    snprintf(expected, sizeof(expected), "\"isWarning\":%s,\"name\":\"%s\",\"value\":\"%s\"",
             is_warning ? "true" : "false", name, value);
    if (!strstr(facts, expected))
        fail_msg("%s is not in %s", expected, facts);
}

static void any_loss_is_a_warning_but_a_few_cut_stacks_are_not(void **state)
{
    assert_fact(*state, "Lost", "1 (0.50%)", true);
    assert_fact(*state, "Truncated stacks", "1 (0.50%)", false);
    assert_fact(*state, "Incomplete stacks", "10 (5.00%)", true);
    assert_fact(*state, "exited", "8 (4.00%)", false);
    assert_fact(*state, "code replaced", "2 (1.00%)", false);
}

static void a_jvm_that_got_less_than_was_asked_is_a_warning(void **state)
{
    assert_fact(*state, "[Shop pid=1]", "Java stacks: outside\\u000abecause: -Xrs", true);
}

static void other_processes_and_the_command_line_stay_out(void **state)
{
    assert_fact(*state, "kernel", "6.1", false);
    assert_null(strstr(*state, "Payroll"));
    assert_null(strstr(*state, "password"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_loss_is_a_warning_but_a_few_cut_stacks_are_not),
        cmocka_unit_test(a_jvm_that_got_less_than_was_asked_is_a_warning),
        cmocka_unit_test(other_processes_and_the_command_line_stay_out),
    };
    return cmocka_run_group_tests(tests, describe_profile, free_facts);
}
