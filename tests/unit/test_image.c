/* An image's second look at /proc, which may come after an exec that it has not heard of yet. */
#include "collector/process/image.h"
#include "symbolizer/base/file.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count_unknown_code(struct image *image)
{
    struct buffer text = {0};
    file_mappings listed = {0};
    image_list_mappings(image, &text, &listed);
    size_t count = 0;
    for (size_t i = 0; i < listed.count; i++)
        count += listed.items[i].is_executable && listed.items[i].inode &&
                 !address_space_find(image->space, listed.items[i].start);
    vector_free(&listed);
    buffer_free(&text);
    return count;
}

static void a_retry_takes_no_files_of_a_later_program(void **state)
{
    int go[2], gone[2];
    char byte;
    assert_int_equal(pipe2(go, O_CLOEXEC), 0);
    assert_int_equal(pipe2(gone, O_CLOEXEC), 0);
    pid_t child = fork();
    if (!child) {
        if (read(go[0], &byte, 1) == 1 && dup2(gone[1], STDOUT_FILENO) >= 0)
            execlp("sh", "sh", "-c", "echo; exec sleep 60", NULL);
        _exit(EXIT_FAILURE);
    }
    file_close(&gone[1]);
    struct image *image = image_find(child, *state);
    image->lacks_files = true;
    image_retry(image, 0);
    size_t unknown_before = count_unknown_code(image);

    bool has_execed = write(go[1], "", 1) == 1 && read(gone[0], &byte, 1) == 1;
    image->lacks_files = true;
    image_retry(image, image->retry_ns);
    bool has_retried = !image->lacks_files;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    image_free(image);

    assert_int_equal(unknown_before, 0);
    assert_true(has_execed);
    assert_false(has_retried);
}

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_retry_takes_no_files_of_a_later_program, set_up_cache,
                                        tear_down_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
