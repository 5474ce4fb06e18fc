/* Inlined calls and their lines, against llvm-symbolizer. */
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/elf/parser/demangle.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SYMBOLIZER "llvm-symbolizer --addresses --inlines --no-demangle --basenames --obj="

static void add_place(struct buffer *out, const char *source_file, unsigned long line)
{
    buffer_format(out, " %s:%lu\n", line && source_file ? text_base_name(source_file) : "", line);
}

/* A line for each frame, the innermost first. The last has no name, which is the symbol table's. */
static size_t describe_ours(struct elf_module *module, uint64_t address, struct buffer *out)
{
    struct elf_location location = elf_module_locate(module, address, true);
    struct elf_inlining inlining;
    elf_module_inlining(module, address, &inlining);
    assert_false(inlining.is_cut);
    for (size_t i = 0; i < inlining.count; i++) {
        buffer_add_text(out, inlining.calls[i].function ?: "??");
        add_place(out, location.source_file, location.line);
        location.source_file = inlining.calls[i].source_file;
        location.line = inlining.calls[i].line;
    }
    add_place(out, location.source_file, location.line);
    return inlining.count;
}

/* Takes pairs of lines, a name and `file:line:column`, up to an empty line. */
static void describe_theirs(char **text, struct buffer *out)
{
    for (const char *name; *(name = strsep(text, "\n"));) {
        char *place = strsep(text, "\n");
        if (**text != '\n')
            demangle(name, out);
        const char *source_file = strsep(&place, ":");
        add_place(out, source_file, strtoul(place, NULL, 10));
    }
}

/* Frees `answers`, and returns how many inlined calls they hold. */
static size_t compare(struct elf_cache *cache, const char *path, char *answers)
{
    struct elf_module *module = open_module(cache, path);
    size_t call_count = 0;
    for (char *text = answers; *text;) {
        uint64_t address = strtoull(strsep(&text, "\n"), NULL, 16);
        struct buffer ours = {0}, theirs = {0};
        call_count += describe_ours(module, address, &ours);
        describe_theirs(&text, &theirs);
        if (strcmp(buffer_text(&ours), buffer_text(&theirs)) != 0)
            fail_msg("%s at %" PRIx64 ":\n%sand not\n%s", path, address, buffer_text(&ours),
                     buffer_text(&theirs));
        buffer_free(&ours);
        buffer_free(&theirs);
    }
    elf_module_release(module);
    free(answers);
    return call_count;
}

static char *symbolize_every(int nth, const char *path)
{
    return output_of("objdump -d --no-show-raw-insn -j .text %s | grep -v 'nop\\|xchg\\|int3' | "
                     "sed -n 's/^ *\\(\\w*\\):\\t.*/0x\\1/p' | sed -n '0~%dp' | " SYMBOLIZER "%s",
                     path, nth, path);
}

static void each_instruction_has_the_frames_that_llvm_gives(void **state)
{
    static const char *const paths[] = {SUBJECT("inlined-gcc4.so"), SUBJECT("inlined-gcc5.so"),
                                        SUBJECT("inlined-gcc_lto.so"), SUBJECT("inlined-clang4.so"),
                                        SUBJECT("inlined-clang5.so")};
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++)
        assert_true(compare(*state, paths[i], symbolize_every(1, paths[i])) > 1000);
}

static void the_c_library_has_them_from_its_debug_file(void **state)
{
    assert_true(compare(*state, own_libc_path(), symbolize_every(1499, own_libc_path())) > 30);
}

static void dwarf_beyond_the_limit_is_told_and_leaves_the_lines(void **state)
{
    const char *path = SUBJECT("inlined-gcc4.so");
    struct buffer bytes = read_whole_file(path);
    find_section(&bytes, ".debug_info")->sh_size = UINT64_C(3) << 30;
    int fd = file_holding(bytes.items, bytes.count);
    assert_int_equal(ftruncate(fd, (off_t)4 << 30), 0);
    struct elf_module *module = elf_cache_open(*state, fd, "/library.so", -1);
    uint64_t address = address_of_symbol(path, "library_run");
    struct elf_inlining inlining;
    elf_module_inlining(module, address, &inlining);
    assert_true(inlining.is_cut);
    assert_int_equal(inlining.count, 0);
    assert_int_not_equal(elf_module_locate(module, address, true).line, 0);
    elf_module_release(module);
    close(fd);
    buffer_free(&bytes);
}

/* A walk by recursion would overflow its stack here, and one by siblings would take hours. */
static void a_million_nested_calls_are_refused_in_one_pass(void **state)
{
    const char *path = SUBJECT("nested_calls.so");
    struct elf_module *module = open_module(*state, path);
    struct elf_inlining inlining;
    elf_module_inlining(module, address_of_symbol(path, "nested"), &inlining);
    assert_true(inlining.is_cut);
    assert_int_equal(inlining.count, 0);
    elf_module_release(module);
}

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_has_the_frames_that_llvm_gives),
        cmocka_unit_test(the_c_library_has_them_from_its_debug_file),
        cmocka_unit_test(dwarf_beyond_the_limit_is_told_and_leaves_the_lines),
        cmocka_unit_test(a_million_nested_calls_are_refused_in_one_pass),
    };
    return cmocka_run_group_tests(tests, set_up_cache, tear_down_cache);
}
