#include "tests/unit/elf_support.h"

#include "symbolizer/base/file.h"
#include "symbolizer/elf/parser_process.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int set_up_cache(void **state)
{
    *state = elf_cache_new();
    return 0;
}

int tear_down_cache(void **state)
{
    /* A sanitizer's finding in a parser shows only as this note. */
    char *note = elf_cache_take_note(*state);
    elf_cache_free(*state);
    if (note)
        fail_msg("%s", note);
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

const struct parser_answer *ask_parser(struct parser *parser, int fd, enum question_kind kind,
                                       uint64_t file_address)
{
    static struct parser_answer answer;
    const struct parser_question question = {.kind = kind,
                                             .file_id = (uint64_t)fd,
                                             .address = file_address,
                                             .interrupted = true,
                                             .is_vdso = true,
                                             .symbol = "absent"};
    parser_answer(parser, &question, fd, -1, &answer);
    assert_true(parser_answer_check(kind, &answer));
    return &answer;
}

struct buffer read_whole_file(const char *path)
{
    struct buffer bytes = {0};
    assert_int_equal(file_read_at(AT_FDCWD, path, SIZE_MAX, &bytes), 0);
    return bytes;
}

Elf64_Shdr *find_section(const struct buffer *bytes, const char *name)
{
    const Elf64_Ehdr *header = (Elf64_Ehdr *)bytes->items;
    Elf64_Shdr *section = (Elf64_Shdr *)(bytes->items + header->e_shoff);
    const char *names = (char *)bytes->items + section[header->e_shstrndx].sh_offset;
    while (strcmp(names + section->sh_name, name) != 0)
        section++;
    return section;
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
