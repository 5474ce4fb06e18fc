/* The parser processes: what they may do, and what their deaths cost. */
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/parser/sandbox.h"
#include "symbolizer/elf/parser_process.h"
#include "symbolizer/unwind/address_space.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FULL SUBJECT("library-full.so")

/* A child of this process with that name, or 0. */
static pid_t child_named(const char *name)
{
    char *found = output_of("for pid in $(cat /proc/%d/task/*/children); do "
                            "if grep -qx %s /proc/$pid/comm; then echo $pid; fi; done",
                            getpid(), name);
    pid_t pid = (pid_t)strtol(found, NULL, 10);
    free(found);
    return pid;
}

static void kill_child(const char *name)
{
    pid_t pid = child_named(name);
    siginfo_t end;
    assert_true(pid > 0);
    assert_int_equal(kill(pid, SIGKILL), 0);
    assert_int_equal(waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT), 0);
}

static void assert_named(struct elf_module *module, const char *name)
{
    assert_string_equal(elf_module_locate(module, address_of_symbol(FULL, name), false).function,
                        name);
}

static void a_parser_or_launcher_that_is_killed_costs_no_name(void **state)
{
    struct elf_module *module = open_module(*state, FULL);
    assert_named(module, "library_run");
    kill_child("asprof-parser");
    assert_named(module, "hidden_work");
    kill_child("asprof-parser");
    kill_child("asprof-launcher");
    assert_named(module, "library_jump");
    elf_module_release(module);
}

static void an_address_that_was_seen_before_needs_no_parser(void **state)
{
    struct elf_module *module = open_module(*state, FULL);
    uint64_t address = 0;
    for (int round = 0; round < 2; round++) {
        elf_cache_end_parsers(*state);
        assert_true(elf_module_find_symbol(module, "hidden_work", &address));
        assert_int_equal(elf_module_frame_rule(module, address, true).kind, FRAME_RULE_OFFSET);
        assert_int_not_equal(elf_module_locate(module, address, true).line, 0);
        assert_int_equal(elf_cache_parser_bytes(*state) > 0, round == 0);
    }
    /* The name of a new address comes with its rule. */
    elf_module_locate(module, address + 1, false);
    elf_module_frame_rule(module, address + 2, true);
    elf_cache_end_parsers(*state);
    assert_string_equal(elf_module_locate(module, address + 2, false).function, "hidden_work");
    assert_int_equal(elf_cache_parser_bytes(*state), 0);
    elf_module_release(module);
}

static struct elf_module *open_with_huge_strings(struct elf_cache *cache)
{
    struct buffer bytes = read_whole_file(FULL);
    find_section(&bytes, ".strtab")->sh_size = 120 << 20;
    int fd = file_holding(bytes.items, bytes.count);
    assert_int_equal(ftruncate(fd, 128 << 20), 0);
    struct elf_module *module = elf_cache_open(cache, fd, "/huge.so", -1);
    file_close(&fd);
    buffer_free(&bytes);
    return module;
}

static void a_file_that_kills_the_parser_loses_only_its_names_and_only_for_a_while(void **state)
{
    elf_cache_limit_parsers(*state, 64 << 20);
    struct elf_module *healthy = open_module(*state, FULL);
    struct elf_module *huge = open_with_huge_strings(*state);
    uint64_t address = address_of_symbol(FULL, "hidden_work");
    assert_named(healthy, "library_run");
    for (uint64_t i = 0; i < 3; i++) {
        assert_int_equal(elf_module_frame_rule(huge, address + i, true).kind, FRAME_RULE_OFFSET);
        assert_true(elf_module_locate(huge, address + i, false).has_failed);
    }
    assert_named(healthy, "hidden_work");
    char *note = elf_cache_take_note(*state);
    assert_non_null(strstr(note, "names of /huge.so: the parser crashed"));
    assert_null(elf_cache_take_note(*state));
    assert_int_equal(elf_module_retry_ns(healthy), 0);

    struct address_space *space = address_space_new();
    address_space_map(space, &(struct mapping){0x1000, 0x2000, 0x1000, "/huge.so", huge, 0});
    uint64_t generation = address_space_generation(space);
    address_space_retry(space, clock_monotonic_ns());
    assert_int_equal(address_space_generation(space), generation);
    for (uint64_t later_ns = 0; later_ns < 2; later_ns++) {
        address_space_retry(space, elf_module_retry_ns(huge) + later_ns);
        assert_int_equal(address_space_generation(space), generation + 1);
    }
    address_space_free(space);
    free(note);
    elf_module_release(huge);
    elf_module_release(healthy);
}

static bool is_refused(long result)
{
    return result == -1 && errno == EPERM;
}

/* Returns the number of the first check that fails, or 0. Every call is harmless if it passes. */
static int try_the_filter(int fd)
{
    char byte;
    struct stat status;
    pid_t self = getpid();
    if (sandbox_drop_privileges() || sandbox_filter_calls(STDIN_FILENO))
        return 1;
    const bool checks[] = {
        syscall(SYS_pread64, fd, &byte, 1, 0) == 1,
        syscall(SYS_mmap, 0, 4096, PROT_READ, MAP_PRIVATE, fd, 0) != -1,
        is_refused(syscall(SYS_mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0)),
        is_refused(syscall(SYS_write, fd, "", 1)),
        is_refused(syscall(SYS_openat, AT_FDCWD, "/", O_RDONLY)),
        is_refused(syscall(SYS_newfstatat, AT_FDCWD, "/", &status, 0)),
        is_refused(syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0)),
        is_refused(syscall(SYS_kill, self, 0)),
        is_refused(syscall(SYS_execve, "", NULL, NULL)),
        is_refused(syscall(SYS_prlimit64, 0, 0, NULL, NULL)),
    };
    for (size_t i = 0; i < ARRAY_COUNT(checks); i++) {
        if (!checks[i])
            return 2 + (int)i;
    }
    return 0;
}

static void a_parser_can_read_its_descriptors_and_little_else(void **state)
{
    (void)state;
    int fd = file_holding("x", 1);
    pid_t pid = fork();
    if (pid == 0)
        syscall(SYS_exit_group, try_the_filter(fd));
    int status = -1;
    waitpid(pid, &status, 0);
    assert_int_equal(status, 0);
    file_close(&fd);
}

static void answers_that_could_harm_the_collector_are_refused(void **state)
{
    (void)state;
#define FIELD(name) offsetof(struct parser_answer, name)
    static const struct {
        enum question_kind kind;
        size_t offset;
        uint8_t byte;
    } forgeries[] = {
        {QUESTION_NAME, FIELD(text[PARSER_TEXT_BYTES - 1]), 'x'},
        {QUESTION_RULE, FIELD(rule.kind), FRAME_RULE_NONE},
        {QUESTION_RULE, FIELD(rule.kind), 0xff},
        {QUESTION_RULE, FIELD(rule.cfa_register), REGISTER_COUNT},
        {QUESTION_RULE, FIELD(rule.saved[1].base), REGISTER_COUNT},
        {QUESTION_RULE, FIELD(rule.saved[1].place), 0xff},
        {QUESTION_FUNCTIONS, FIELD(functions.count), ELF_FUNCTIONS_MAX + 1},
        {QUESTION_FUNCTIONS, FIELD(functions.near_names[511]), 'x'},
        {QUESTION_HEADERS, FIELD(headers.build_id.size), ELF_BUILD_ID_MAX + 1},
        {QUESTION_HEADERS, FIELD(headers.segment_count) + 1, 2},
        {QUESTION_HEADERS, FIELD(headers.debug_link), '/'},
        {QUESTION_HEADERS, FIELD(headers.debug_link[NAME_MAX]), 'x'},
    };
    for (size_t i = 0; i < ARRAY_COUNT(forgeries); i++) {
        struct parser_answer answer;
        memset(&answer, 0, sizeof(answer));
        answer.rule.kind = FRAME_RULE_ROOT;
        assert_true(parser_answer_check(forgeries[i].kind, &answer));
        ((uint8_t *)&answer)[forgeries[i].offset] = forgeries[i].byte;
        assert_false(parser_answer_check(forgeries[i].kind, &answer));
    }
}

#define WITH_CACHE(test) cmocka_unit_test_setup_teardown(test, set_up_cache, tear_down_cache)

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        WITH_CACHE(a_parser_or_launcher_that_is_killed_costs_no_name),
        WITH_CACHE(an_address_that_was_seen_before_needs_no_parser),
        WITH_CACHE(a_file_that_kills_the_parser_loses_only_its_names_and_only_for_a_while),
        cmocka_unit_test(a_parser_can_read_its_descriptors_and_little_else),
        cmocka_unit_test(answers_that_could_harm_the_collector_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
