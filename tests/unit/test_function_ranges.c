/* Where functions start in stripped files, held against nm on the files before stripping. */
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/parser/function_ranges.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct agreement {
    size_t functions;
    /* Every byte has the function's own start. */
    size_t exact;
    /* Some byte has a start in front of the function. */
    size_t joined;
};

static struct agreement compare_with_nm(struct elf_cache *cache, const char *path)
{
    char stripped[] = "/tmp/asprof-stripped-XXXXXX";
    close(mkstemp(stripped));
    free(output_of("strip -o %s %s", stripped, path));
    struct elf_module *module = open_module(cache, stripped);
    unlink(stripped);
    /* glibc's clone has an FDE for each side, and some of its assembly one that starts early. */
    char *listing = output_of(
        "nm -S %s | grep -E '^\\w+ \\w+ [tT] ' | grep -Ev ' (__clone3?|_dl_tlsdesc_.*)$'", path);
    struct agreement agreement = {0};
    for (char *line = listing; *line; line = strchr(line, '\n') + 1) {
        uint64_t start = strtoull(line, &line, 16);
        uint64_t last = start + strtoull(line, &line, 16) - 1;
        uint64_t first_start = elf_module_locate(module, start, false).function_start;
        agreement.functions++;
        agreement.exact +=
            first_start == start && elf_module_locate(module, last, false).function_start == start;
        agreement.joined += first_start < start;
    }
    print_message("%s: of %zu functions, %zu are exact and %zu joined to another\n", path,
                  agreement.functions, agreement.exact, agreement.joined);
    free(listing);
    elf_module_release(module);
    assert_true(agreement.functions > 50);
    return agreement;
}

static void unwind_tables_tell_where_functions_start(void **state)
{
    const char *const paths[] = {SUBJECT("frames-static"), SUBJECT("frames-no_index")};
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++) {
        struct agreement agreement = compare_with_nm(*state, paths[i]);
        assert_int_equal(agreement.exact, agreement.functions);
    }
}

/* musl is built without unwind tables. */
static void without_tables_the_instructions_tell(void **state)
{
    struct agreement agreement = compare_with_nm(*state, SUBJECT("frames-musl_static"));
    assert_true(agreement.exact >= agreement.functions * 9 / 10);
    assert_int_equal(agreement.joined, 0);
}

static void an_address_outside_the_code_stands_for_itself(void **state)
{
    struct elf_module *module = open_module(*state, SUBJECT("library-full.stripped"));
    uint64_t address = address_of_symbol(SUBJECT("library-full.so"), "library_counter");
    assert_int_equal(elf_module_locate(module, address, false).function_start, address);
    elf_module_release(module);
}

enum { FILE_BYTES = 4096 };

static bool read_short_file(const void *read_count, uint64_t offset, void *out, size_t size)
{
    ++*(size_t *)read_count;
    memset(out, 0, size);
    return offset + size <= FILE_BYTES;
}

static void a_segment_that_claims_more_than_its_file_has_costs_no_more(void **state)
{
    (void)state;
    const Elf64_Phdr segment = {.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = 1 << 30};
    size_t read_count = 0;
    struct code_reader code = {read_short_file, &read_count, &segment, .segment_count = 1};
    struct buffer ranges = {0};
    function_ranges_from_code(&code, NULL, &ranges);
    assert_in_range(read_count, 1, FILE_BYTES / 100);
    buffer_free(&ranges);
}

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unwind_tables_tell_where_functions_start),
        cmocka_unit_test(without_tables_the_instructions_tell),
        cmocka_unit_test(an_address_outside_the_code_stands_for_itself),
        cmocka_unit_test(a_segment_that_claims_more_than_its_file_has_costs_no_more),
    };
    return cmocka_run_group_tests(tests, set_up_cache, tear_down_cache);
}
