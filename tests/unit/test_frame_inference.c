/* Holds our reading of machine code against objdump's, and the rules inferred from it against the
 * compiler's own, over the whole of the C library. */
#include "symbolizer/arch/native_code.h"
#include "symbolizer/elf/parser/elf_file.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct library {
    struct elf_file file;
    Elf *elf;
    struct code_reader code;
    /* objdump's listing, and the place in it. */
    char *listing;
    char *rest;
};

struct listed {
    uint64_t address;
    size_t length;
    const char *text;
};

static int open_library(void **state)
{
    elf_version(EV_CURRENT);
    struct library *library = test_calloc(1, sizeof(*library));
    const char *path = own_libc_path();
    library->file.fd = open(path, O_RDONLY | O_CLOEXEC);
    library->elf = elf_file_begin(&library->file);
    size_t count = 0;
    const Elf64_Phdr *segments = elf_file_segments(library->elf, &count);
    library->code = elf_file_code(&library->file, segments, count);
    library->listing = output_of("objdump -d -j .text --insn-width=15 %s", path);
    library->rest = library->listing;
    *state = library;
    return 0;
}

static int close_library(void **state)
{
    struct library *library = *state;
    elf_end(library->elf);
    elf_file_close(&library->file);
    free(library->listing);
    test_free(library);
    return 0;
}

/* `   26380:\t48 83 ec 08      \tsub    $0x8,%rsp` */
static bool next_listed(struct library *library, struct listed *listed)
{
    for (char *end = NULL; (end = rawmemchr(library->rest, '\n')) && end[1];) {
        char *line = library->rest;
        library->rest = end + 1;
        listed->address = strtoull(line, &line, 16);
        if (line[0] != ':' || line[1] != '\t')
            continue;
        for (listed->length = 0; line[2 + 3 * listed->length] > ' ';)
            listed->length++;
        listed->text = (char *)rawmemchr(line + 2, '\t') + 1;
        return true;
    }
    library->rest = library->listing;
    return false;
}

static bool starts_with(const struct listed *listed, const char *word)
{
    return memcmp(listed->text, word, strlen(word)) == 0;
}

static void instructions_have_the_lengths_and_kinds_that_objdump_gives(void **state)
{
    struct library *library = *state;
    size_t count = 0;
    for (struct listed listed; next_listed(library, &listed); count++) {
        struct instruction ours;
        /* objdump joins fwait to the instruction behind it. */
        size_t prefix =
            code_reader_matches(&library->code, listed.address, "\x9b", 1) && listed.length > 1;
        if (!code_reader_decode(&library->code, listed.address + prefix, &ours) ||
            ours.length + prefix != listed.length ||
            (starts_with(&listed, "call") && ours.effect != EFFECT_CALL) ||
            starts_with(&listed, "push") != (ours.effect == EFFECT_PUSH) ||
            starts_with(&listed, "pop ") > (ours.effect == EFFECT_POP))
            fail_msg("%" PRIx64 ": %.40s", listed.address, listed.text);
    }
    assert_true(count > 100000);
}

static void inferred_frames_are_those_that_the_compiler_describes(void **state)
{
    struct library *library = *state;
    struct elf_cache *cache = elf_cache_new();
    struct elf_module *module = open_module(cache, own_libc_path());
    uint64_t seed = 1;
    size_t asked = 0;
    size_t answered = 0;
    size_t wrong = 0;
    for (struct listed listed; next_listed(library, &listed);) {
        struct instruction next;
        code_reader_decode(&library->code, listed.address, &next);
        if (unit_random(&seed) % 32 != 0 || next.effect == EFFECT_PADDING)
            continue;
        bool interrupted = next.effect != EFFECT_CALL;
        struct frame_question question = {.pc = listed.address + (interrupted ? 0 : listed.length),
                                          .interrupted = interrupted};
        struct frame_rule described = elf_module_frame_rule(module, question.pc, interrupted);
        struct frame_rule inferred = frame_infer(&library->code, &question);
        if (described.kind != FRAME_RULE_OFFSET || described.flags)
            continue;
        asked++;
        answered += inferred.kind == FRAME_RULE_OFFSET;
        wrong += inferred.kind == FRAME_RULE_OFFSET &&
                 inferred.cfa_register == described.cfa_register &&
                 inferred.cfa_offset != described.cfa_offset;
    }
    print_message("%zu asked, %zu answered, %zu wrong\n", asked, answered, wrong);
    /* A path through a call that never returns can mislead. A step catches that, by finding no
     * return address where the rule says. */
    assert_true(asked > 5000);
    assert_in_range(answered, asked * 95 / 100, asked);
    assert_in_range(wrong, 0, asked / 100);
    elf_module_release(module);
    elf_cache_free(cache);
}

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_have_the_lengths_and_kinds_that_objdump_gives),
        cmocka_unit_test(inferred_frames_are_those_that_the_compiler_describes),
    };
    return cmocka_run_group_tests(tests, open_library, close_library);
}
