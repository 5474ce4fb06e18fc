#include "collector/jvm/discovery.h"
#include "collector/jvm/guard/attach_flags.h"
#include "collector/jvm/guard/attach_guard.h"
#include "collector/jvm/jvm_list.h"
#include "collector/jvm/perf_data.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/module.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void assert_name(char *name, const char *expected)
{
    assert_string_equal(name ?: "(none)", expected);
    free(name);
}

static void a_java_command_gives_its_main_class_or_jar(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"kafka.Kafka config/server.properties", "kafka.Kafka"},
        {"/opt/app/app.jar --lib other.jar", "app.jar"},
        {"/opt/my app/app.jar --port 80", "app.jar"},
        {"/srv/site.war --plugin x.jar", "site.war"},
        {"tool.Main input.jar", "tool.Main"},
        {"jdk.compiler/com.sun.tools.javac.Main A.java", "com.sun.tools.javac.Main"},
        {"jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher src/Hello.java 3", "Hello.java"},
        {"", "(none)"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_name(jvm_name_from_command(cases[i][0]), cases[i][1]);
}

#define NAME_OF(arguments) jvm_name_from_arguments(arguments, sizeof(arguments))

static void a_command_line_gives_the_first_word_that_is_no_option(void **state)
{
    (void)state;
    assert_name(NAME_OF("/bin/java\0-Xmx1g\0-cp\0lib/a.jar\0a.Main\0-jar\0x.jar"), "a.Main");
    assert_name(NAME_OF("java\0@options\0-jar\0my dir/app.jar\0word"), "app.jar");
    assert_name(NAME_OF("java\0-p\0mods\0-m\0shop/shop.Main"), "shop.Main");
    assert_name(NAME_OF("java\0--module=shop/shop.Main"), "shop.Main");
    assert_name(NAME_OF("java\0@options\0-v\0word"), "(none)");
    assert_name(NAME_OF("java\0-version"), "(none)");
    assert_name(NAME_OF("python\0script.py"), "(none)");
}

static void pids_are_resolved_once_each_and_bad_ones_are_named(void **state)
{
    (void)state;
    pid_list pids = {0};
    struct error error;
    char *twice = memory_format("%d,%d", getpid(), getpid());
    assert_int_equal(jvm_resolve_pids(twice, &pids, &error), 0);
    assert_int_equal(pids.count, 1);
    assert_int_equal(jvm_resolve_pids("2000000000", &pids, &error), -ESRCH);
    assert_non_null(strstr(error.message, "2000000000"));
    assert_int_equal(jvm_resolve_pids("0", &pids, &error), -EINVAL);
    assert_int_equal(jvm_resolve_pids("-1", &pids, &error), -EINVAL);
    assert_int_equal(jvm_resolve_pids("", &pids, &error), -EINVAL);
    free(twice);
    vector_free(&pids);
}

static void a_counter_is_found_and_damage_never_reads_outside_the_file(void **state)
{
    (void)state;
    static const char file[] = "\xca\xfe\xc0\xc0\1\2\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                               "\x20\0\0\0\1\0\0\0"
                               "\x20\0\0\0\x14\0\0\0\x08\0\0\0B\0\0\0\x18\0\0\0a.b\0value\0\0";
    assert_name(perf_data_text(file, sizeof(file), "a.b"), "value");
    assert_name(perf_data_text(file, sizeof(file), "a"), "(none)");
    uint64_t random = 3;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + unit_random(&random) % sizeof(file);
        uint8_t *damaged = memory_copy(file, size);
        damaged[unit_random(&random) % size] = (uint8_t)unit_random(&random);
        free(perf_data_text(damaged, size, "a.b"));
        free(damaged);
    }
}

static struct attach_flags flags_of(const char *options)
{
    struct attach_flags flags = {.loading_allowed = true};
    attach_flags_parse(options, strlen(options), &flags);
    return flags;
}

static void the_last_mention_of_a_flag_wins(void **state)
{
    (void)state;
    assert_true(flags_of("-Xmx1g '-XX:+DisableAttachMechanism'").attach_disabled);
    assert_true(flags_of("+DisableAttachMechanism\n").attach_disabled);
    assert_false(
        flags_of("-XX:+DisableAttachMechanism -XX:-DisableAttachMechanism").attach_disabled);
    assert_false(flags_of("-Dnote=-XX:+DisableAttachMechanism").attach_disabled);
    assert_false(flags_of("-XX:-EnableDynamicAgentLoading").loading_allowed);
    assert_true(flags_of("-Xrs").signals_reduced);
    assert_true(flags_of("-XX:Flags=f").uses_file);
}

static void a_status_gives_the_innermost_pid_and_the_effective_user(void **state)
{
    (void)state;
    struct proc_status status =
        proc_parse_status("Name:\tjava\nState:\tT (stopped)\nTgid:\t900\nUid:\t1\t2\t3\t4\n"
                          "Gid:\t5\t6\t7\t8\nNStgid:\t900\t40\t1\nSigCgt:\t2000000101005ccc\n");
    assert_int_equal(status.pid, 900);
    assert_int_equal(status.inner_pid, 1);
    assert_int_equal(status.uid, 2);
    assert_int_equal(status.gid, 6);
    assert_int_equal(status.state, 'T');
    assert_true(proc_catches(&status, SIGQUIT));
    assert_false(proc_catches(&status, SIGINT));
}

static void a_jvm_on_musl_and_a_process_without_one_are_not_attached_to(void **state)
{
    (void)state;
    struct jvm_mappings mappings;
    struct attach_subject subject = {.pid = getpid(), .mappings = &mappings};
    struct attach_plan plan;
    struct error reason;
    assert_int_equal(jvm_read_mappings(getpid(), &mappings), 0);
    assert_int_equal(attach_guard_check(&subject, &plan, &reason), ATTACH_NOT_YET);
    mappings = (struct jvm_mappings){.libjvm = "/lib/server/libjvm.so", .musl = true};
    assert_int_equal(attach_guard_check(&subject, &plan, &reason), ATTACH_NEVER);
    assert_non_null(strstr(reason.message, "musl"));
}

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_java_command_gives_its_main_class_or_jar),
        cmocka_unit_test(a_command_line_gives_the_first_word_that_is_no_option),
        cmocka_unit_test(pids_are_resolved_once_each_and_bad_ones_are_named),
        cmocka_unit_test(a_counter_is_found_and_damage_never_reads_outside_the_file),
        cmocka_unit_test(the_last_mention_of_a_flag_wins),
        cmocka_unit_test(a_status_gives_the_innermost_pid_and_the_effective_user),
        cmocka_unit_test(a_jvm_on_musl_and_a_process_without_one_are_not_attached_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
