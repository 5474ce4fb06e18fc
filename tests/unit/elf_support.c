#include "tests/unit/elf_support.h"

#include "symbolizer/base/file.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int set_up_cache(void **state)
{
    *state = elf_cache_new();
    return 0;
}

int tear_down_cache(void **state)
{
    elf_cache_free(*state);
    return 0;
}

struct elf_module *open_module(struct elf_cache *cache, const char *path)
{
    char *whole_path = realpath(path, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct elf_module *module = elf_cache_open(cache, fd, whole_path, -1);
    file_close(&fd);
    free(whole_path);
    if (!module)
        fail_msg("%s is no module", path);
    return module;
}

struct buffer read_whole_file(const char *path)
{
    struct buffer bytes = {0};
    assert_int_equal(file_read_at(AT_FDCWD, path, SIZE_MAX, &bytes), 0);
    return bytes;
}

int file_holding(const void *bytes, size_t size)
{
    int fd = memfd_create("subject", MFD_CLOEXEC);
    assert_int_equal(file_write_all(fd, bytes, size), 0);
    return fd;
}

const char *own_libc_path(void)
{
    Dl_info found = {0};
    assert_true(dladdr(gnu_get_libc_version(), &found));
    return found.dli_fname;
}

char *output_of(const char *format, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof(command), format, arguments);
    va_end(arguments);
    struct buffer output = {0};
    FILE *pipe = popen(command, "r");
    assert_int_equal(file_read_all(fileno(pipe), SIZE_MAX, &output), 0);
    if (pclose(pipe) != 0)
        fail_msg("'%s' failed", command);
    return (char *)buffer_text(&output);
}

uint64_t address_of_symbol(const char *path, const char *name)
{
    char *line = output_of("(nm %s; nm -D %s) 2>&1 | grep -E ' %s(@@.*)?$'", path, path, name);
    uint64_t address = strtoull(line, NULL, 16);
    free(line);
    return address;
}
