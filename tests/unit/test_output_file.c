#include "collector/export/output_file.h"
#include "symbolizer/base/file.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int enter_new_folder(void **state)
{
    static char folder[] = "/tmp/asprof-output-XXXXXX";
    *state = folder;
    unsetenv("SUDO_UID");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state)
{
    return unlink("a.data") || unlink("a.data.old") || rmdir(*state);
}

static void assert_holds(const char *path, const char *expected)
{
    struct buffer content = {0};
    assert_int_equal(file_read_at(AT_FDCWD, path, 100, &content), 0);
    assert_string_equal(buffer_text(&content), expected);
    buffer_free(&content);
}

static void open_and_write(struct output_file *file, unsigned flags, const char *byte)
{
    assert_int_equal(output_file_open(file, "a.data", flags, NULL), 0);
    assert_int_equal(file_write_all(file->fd, byte, 1), 0);
}

static void only_publishing_moves_the_earlier_file_aside(void **state)
{
    (void)state;
    struct output_file file;
    open_and_write(&file, OUTPUT_KEEP_OLD, "1");
    assert_int_equal(output_file_publish(&file, NULL), 0);
    output_file_close(&file);

    open_and_write(&file, OUTPUT_KEEP_OLD, "2");
    output_file_close(&file);
    assert_holds("a.data", "1");
    assert_int_equal(access("a.data.old", F_OK), -1);

    open_and_write(&file, OUTPUT_KEEP_OLD | OUTPUT_PRIVATE, "3");
    assert_int_equal(output_file_publish(&file, NULL), 0);
    assert_int_equal(file_write_all(file.fd, "4", 1), 0);
    output_file_close(&file);
    assert_holds("a.data", "34");
    assert_holds("a.data.old", "1");
    struct stat status;
    assert_int_equal(stat("a.data", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void a_writer_that_dies_leaves_nothing(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        struct output_file file;
        _exit(output_file_open(&file, "b.data", 0, NULL) != 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    glob_t found;
    assert_int_equal(glob(".asprof-sys-*", 0, NULL, &found), GLOB_NOMATCH);
    assert_int_equal(access("b.data", F_OK), -1);
}

static void a_path_expands_only_its_three_patterns(void **state)
{
    (void)state;
    setenv("TZ", "UTC", 1);
    char *path = output_path_expand("%p-%t-%%p-%x-%", "47", UINT64_C(1772366400000000000));
    assert_string_equal(path, "47-20260301-120000-%p-%x-%");
    free(path);
    assert_true(output_path_has_pid("%%%p"));
    assert_false(output_path_has_pid("%%p%"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_publishing_moves_the_earlier_file_aside),
        cmocka_unit_test(a_writer_that_dies_leaves_nothing),
        cmocka_unit_test(a_path_expands_only_its_three_patterns),
    };
    return cmocka_run_group_tests(tests, enter_new_folder, remove_folder);
}
