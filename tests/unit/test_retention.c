#include "tests/unit/unit.h"

#include "collector/export/retention.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/formats/recording/recording_writer.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATTERN "h[1]-%t.data"
#define NAME(second) "h[1]-20260301-12000" #second ".data"

static int enter_folder(void **state)
{
    char *folder = *state = memory_copy_text("/tmp/asprof-retention-XXXXXX");
    return !mkdtemp(folder) || chdir(folder);
}

static int is_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Checks the names of the files that are left, and removes them. */
static void assert_left(const char *expected)
{
    struct dirent **entries;
    struct buffer names = {0};
    int count = scandir(".", &entries, is_file, alphasort);
    for (int i = 0; i < count; i++) {
        buffer_format(&names, "%s%s", i ? " " : "", entries[i]->d_name);
        unlink(entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    assert_string_equal(buffer_text(&names), expected);
    buffer_free(&names);
}

static int leave_folder(void **state)
{
    int result = chdir("/") || rmdir(*state);
    free(*state);
    return result;
}

static void make_file(const char *name, bool is_recording, off_t size, time_t modified)
{
    struct buffer bytes = {0};
    struct profile *profile = profile_new();
    struct recording_writer *writer = recording_writer_new();
    recording_writer_take(writer, profile, true);
    assert_int_equal(recording_writer_compress(writer, &bytes), 0);
    int fd = open(name, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(file_write_all(fd, bytes.items, is_recording ? bytes.count : 0), 0);
    assert_int_equal(ftruncate(fd, size), 0);
    assert_int_equal(futimens(fd, (struct timespec[]){{modified, 0}, {modified, 0}}), 0);
    close(fd);
    recording_writer_free(writer);
    profile_free(profile);
    buffer_free(&bytes);
}

static void the_oldest_go_and_room_is_left_for_the_current_file(void **state)
{
    (void)state;
    /* The clock was put back between the second file and the third. */
    make_file(NAME(7), true, 1000, 1);
    make_file(NAME(8), true, 1000, 2);
    make_file(NAME(1), true, 1000, 3);
    make_file(NAME(2), true, 1000, 4);
    make_file(NAME(3), true, 200, 5);
    assert_int_equal(retention_apply(PATTERN, NAME(3), 3999, NULL), 0);
    assert_left(NAME(1) " " NAME(2) " " NAME(3));
}

static void nothing_goes_while_all_fits(void **state)
{
    (void)state;
    assert_int_equal(retention_apply(PATTERN, NAME(2), 0, NULL), 0);
    make_file(NAME(1), true, 1000, 1);
    make_file(NAME(2), true, 1500, 2);
    assert_int_equal(retention_apply(PATTERN, NAME(2), 2500, NULL), 0);
    assert_left(NAME(1) " " NAME(2));
}

static void only_recordings_that_fit_the_pattern_are_touched(void **state)
{
    (void)state;
    make_file("h1-20260301-120000.data", true, 1000, 1);
    make_file("h[1]-incident.data", true, 1000, 1);
    make_file(NAME(1), false, 1000, 1);
    assert_int_equal(symlink("h[1]-incident.data", NAME(2)), 0);
    assert_int_equal(mkfifo(NAME(3), 0600), 0);
    make_file(NAME(4), true, 1000, 3);
    make_file(NAME(5), true, 1000, 2);
    assert_int_equal(retention_apply(PATTERN, "./" NAME(5), 1, NULL), 0);
    assert_left("h1-20260301-120000.data " NAME(1) " " NAME(2) " " NAME(3) " " NAME(
        5) " h[1]-incident.data");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_go_and_room_is_left_for_the_current_file),
        cmocka_unit_test(nothing_goes_while_all_fits),
        cmocka_unit_test(only_recordings_that_fit_the_pattern_are_touched),
    };
    return cmocka_run_group_tests_name("retention", tests, enter_folder, leave_folder);
}
