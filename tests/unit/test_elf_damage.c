/* Damaged and hostile ELF files must cost neither a crash nor much memory. */
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/parser_process.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *__asan_default_options(void);

/* Makes any larger allocation fail the test, those of libelf and libdw too. */
const char *__asan_default_options(void)
{
    return "max_allocation_size_mb=200";
}

/* Takes over `bytes`, and returns whether they pass for an ELF file. */
static bool use_everything(struct buffer *bytes, off_t size, uint64_t *seed)
{
    int fd = file_holding(bytes->items, bytes->count);
    assert_int_equal(ftruncate(fd, size), 0);
    struct parser *parser = parser_new();
    const struct parser_answer *answer = ask_parser(parser, fd, QUESTION_HEADERS, 0);
    bool is_elf = answer->found;
    /* The second segment holds the code. */
    uint64_t address = answer->headers.segments[1].p_vaddr;
    ask_parser(parser, fd, QUESTION_SYMBOL, 0);
    ask_parser(parser, fd, QUESTION_FUNCTIONS, 0);
    for (uint64_t end = address + 0x300; is_elf && address < end;
         address += 1 + unit_random(seed) % 32) {
        ask_parser(parser, fd, QUESTION_NAME, address);
        ask_parser(parser, fd, QUESTION_LINE, address);
        for (uint64_t call = ask_parser(parser, fd, QUESTION_INLINED_CALL, address)->address; call;
             call = ask_parser(parser, fd, QUESTION_CALL_SITE, call)->address)
            ask_parser(parser, fd, QUESTION_CALLED_NAME, call);
        const struct parser_question question = {.kind = QUESTION_RULE,
                                                 .file_id = (uint64_t)fd,
                                                 .address = address,
                                                 .interrupted = address % 2};
        struct parser_answer rule;
        parser_answer(parser, &question, fd, -1, &rule);
        assert_true(parser_answer_check(QUESTION_RULE, &rule));
    }
    parser_free(parser);
    file_close(&fd);
    buffer_free(bytes);
    return is_elf;
}

/* Changes a few bytes in the headers or in one section, so that small sections get their share. */
static void damage(struct buffer *bytes, uint64_t *seed)
{
    const Elf64_Ehdr header = *(Elf64_Ehdr *)bytes->items;
    const Elf64_Shdr *sections = (Elf64_Shdr *)(bytes->items + header.e_shoff);
    Elf64_Shdr part = sections[unit_random(seed) % header.e_shnum];
    if (part.sh_type == SHT_NOBITS || part.sh_size == 0 || unit_random(seed) % 8 == 0) {
        bool at_start = unit_random(seed) % 3 == 0;
        part.sh_offset = at_start ? 0 : header.e_shoff;
        part.sh_size = at_start ? 512 : header.e_shnum * sizeof(part);
    }
    for (uint64_t count = 1 + unit_random(seed) % 8; count > 0; count--) {
        size_t offset = part.sh_offset + unit_random(seed) % part.sh_size;
        size_t run = unit_random(seed) % 4 ? 1 : 4;
        if (offset + run <= bytes->count)
            memset(bytes->items + offset, (int)unit_random(seed), run);
    }
    if (unit_random(seed) % 32 == 0)
        bytes->count = unit_random(seed) % bytes->count;
}

static void damaged_files_are_survived(void **state)
{
    (void)state;
    static const char *const paths[] = {
        SUBJECT("library-full.so"),        SUBJECT("library-marked.so"),
        SUBJECT("library-full.mini"),      SUBJECT("frames-dynamic"),
        SUBJECT("library-debug_frame.so"), SUBJECT("inlined-clang5.so")};
    const char *wanted_rounds = getenv("DAMAGE_ROUNDS");
    size_t rounds = wanted_rounds ? strtoul(wanted_rounds, NULL, 10) : 1000;
    uint64_t seed = 7;
    size_t opened = 0;
    for (size_t round = 0; round < rounds; round++) {
        struct buffer bytes = read_whole_file(paths[round % ARRAY_COUNT(paths)]);
        damage(&bytes, &seed);
        opened += use_everything(&bytes, (off_t)bytes.count, &seed);
    }
    assert_in_range(opened, rounds / 2, rounds - 1);
}

static struct elf_module *open_and_free(struct elf_cache *cache, struct buffer *bytes)
{
    int fd = file_holding(bytes->items, bytes->count);
    struct elf_module *module = elf_cache_open(cache, fd, "/library.so", -1);
    file_close(&fd);
    buffer_free(bytes);
    return module;
}

static void a_huge_register_number_is_kept_from_libdw(void **state)
{
    enum { CIE_INSTRUCTIONS_OFFSET = 17 };
    static const uint8_t undefine_register_80_million[] = {0x07, 0x80, 0xe8, 0x92, 0x26, 0, 0};
    struct buffer bytes = read_whole_file(SUBJECT("library-full.so"));
    memcpy(bytes.items + find_section(&bytes, ".eh_frame")->sh_offset + CIE_INSTRUCTIONS_OFFSET,
           undefine_register_80_million, sizeof(undefine_register_80_million));
    struct elf_module *module = open_and_free(*state, &bytes);
    uint64_t address = address_of_symbol(SUBJECT("library-full.so"), "library_run");
    assert_int_equal(elf_module_frame_rule(module, address, true).flags, FRAME_RULE_INFERRED);
    elf_module_release(module);
}

static void sections_that_claim_gigabytes_of_a_sparse_file_are_not_read(void **state)
{
    (void)state;
    static const char *const names[] = {".symtab",     ".strtab",   ".shstrtab", ".eh_frame",
                                        ".debug_line", ".rela.plt", ".plt",      ".dynstr"};
    uint64_t seed = 1;
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        struct buffer bytes = read_whole_file(SUBJECT("library-full.so"));
        find_section(&bytes, names[i])->sh_size = UINT64_C(3) << 30;
        assert_true(use_everything(&bytes, (off_t)4 << 30, &seed));
    }
}

static void a_file_without_section_headers_still_unwinds(void **state)
{
    struct buffer bytes = read_whole_file(SUBJECT("library-full.so"));
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes.items;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    struct elf_module *module = open_and_free(*state, &bytes);
    struct frame_rule rule = elf_module_frame_rule(
        module, address_of_symbol(SUBJECT("library-full.so"), "library_run"), true);
    assert_int_equal(rule.kind, FRAME_RULE_OFFSET);
    assert_int_equal(rule.flags, 0);
    elf_module_release(module);
}

static void what_is_no_elf_file_is_no_module(void **state)
{
    int pipe_ends[2];
    assert_int_equal(pipe(pipe_ends), 0);
    int fds[] = {file_holding("", 0), file_holding("#!/bin/sh\n", 10), pipe_ends[0], pipe_ends[1],
                 -1};
    for (size_t i = 0; i < ARRAY_COUNT(fds); i++) {
        assert_null(elf_cache_open(*state, fds[i], "/x", -1));
        file_close(&fds[i]);
    }
}

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_files_are_survived),
        cmocka_unit_test(a_huge_register_number_is_kept_from_libdw),
        cmocka_unit_test(sections_that_claim_gigabytes_of_a_sparse_file_are_not_read),
        cmocka_unit_test(a_file_without_section_headers_still_unwinds),
        cmocka_unit_test(what_is_no_elf_file_is_no_module),
    };
    return cmocka_run_group_tests(tests, set_up_cache, tear_down_cache);
}
