/* The two text formats that name code: the kernel's list of symbols, and perf maps. */
#include "symbolizer/base/buffer.h"
#include "symbolizer/elf/kernel_symbols.h"
#include "symbolizer/elf/perf_map.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffffffff81000000 T _text\n"
                               "ffffffff81000000 T startup_64\n"
                               "ffffffff81000100 T __pfx_vfs_read\n"
                               "ffffffff81000110 T vfs_read\n"
                               "ffffffff81000200 t rw_verify_area.isra.0\n"
                               "ffffffff81000300 T _etext\n"
                               "ffffffff81001000 D jiffies\n"
                               "ffffffffc0002000 t ext4_sync_file\t[ext4]\n"
                               "ffffffffc0001000 t ext4_readdir\t[ext4]\n"
                               "ffffffffc0002100 d ext4_counter\t[ext4]\n"
                               "garbage\n"
                               "ffffffffc0001800 t xfs_readdir\t[xfs]\n"
                               "ffffffffc0100000 t bpf_prog_6deef7357e7b4530_sample\t[bpf]";

static int parse(const char *text, struct kernel_symbols *symbols)
{
    FILE *stream = fmemopen((char *)text, strlen(text), "r");
    int result = kernel_symbols_parse(stream, symbols);
    fclose(stream);
    return result;
}

static const char *or_none(const char *text)
{
    return text ? text : "(none)";
}

static void kernel_addresses_get_their_owners_function(void **state)
{
    (void)state;
    struct kernel_symbols symbols;
    assert_int_equal(parse(kallsyms, &symbols), 0);
    assert_int_equal(symbols.modules.count, 2);
    assert_string_equal(symbols.modules.items[0].module, "ext4");
    assert_string_equal(symbols.modules.items[1].module, "xfs");
    assert_int_equal(symbols.generated.count, 1);
    assert_int_equal(symbols.generated.items[0].start, 0xffffffffc0100000);
    assert_string_equal(symbols.generated.items[0].name, "bpf_prog_6deef7357e7b4530_sample");
    const struct buffer *kernel = &symbols.table, *ext4 = &symbols.modules.items[0].table,
                        *xfs = &symbols.modules.items[1].table;
    const struct {
        const struct buffer *table;
        uint64_t address;
        const char *function;
    } cases[] = {
        {kernel, 0xffffffff81000000, "startup_64"},
        {kernel, 0xffffffff810001ff, "vfs_read"},
        {kernel, 0xffffffff81000200, "rw_verify_area"},
        {ext4, 0xffffffffc0001010, "ext4_readdir"},
        {ext4, 0xffffffffc00020ff, "ext4_sync_file"},
        {xfs, 0xffffffffc0001fff, "xfs_readdir"},
        {kernel, 0x10, NULL},
        {kernel, 0xffffffff81000310, NULL},
        {kernel, 0xffffffff81001000, NULL},
        {kernel, 0xffffffffc0001010, NULL},
        {kernel, 0xffffffffc0100040, NULL},
        {ext4, 0xffffffffc0002100, NULL},
        {xfs, 0xffffffffc0002000, NULL},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
        assert_string_equal(or_none(kernel_symbols_find(cases[i].table, cases[i].address)),
                            or_none(cases[i].function));
    kernel_symbols_free(&symbols);
}

static void hidden_kernel_addresses_are_refused(void **state)
{
    (void)state;
    struct kernel_symbols symbols;
    assert_int_equal(parse("0000000000000000 T _text\n0000000000000000 T vfs_read\n", &symbols),
                     -EPERM);
    assert_null(kernel_symbols_find(&symbols.table, 0));
    kernel_symbols_free(&symbols);
}

static void a_perf_map_line_counts_once_it_is_whole_and_sensible(void **state)
{
    (void)state;
    static const char text[] = "0x1000 0x10 JS:*work /app/a b.js:3:14\n"
                               "nonsense\n2000 0 empty\n3000 10\n-1 5 negative\n"
                               "ffffffffffffff00 200 wraps\n"
                               "4000 10 unfinished";
    struct perf_map *map = perf_map_new();
    perf_map_feed(map, text, strlen(text));
    assert_string_equal(perf_map_find(map, 0x100f), "JS:*work /app/a b.js:3:14");
    static const uint64_t unnamed[] = {0x10, 0xfff, 0x1010, 0x2000, 0x3000, 0x4000, UINT64_MAX};
    for (size_t i = 0; i < sizeof(unnamed) / sizeof(unnamed[0]); i++)
        assert_null(perf_map_find(map, unnamed[i]));
    perf_map_feed(map, " line\n", 6);
    assert_string_equal(perf_map_find(map, 0x4000), "unfinished line");
    perf_map_free(map);
}

static void later_lines_void_those_they_overlap_however_the_text_is_cut(void **state)
{
    (void)state;
    enum { ADDRESSES = 2000 };
    int owners[ADDRESSES] = {0};
    struct buffer text = {0};
    uint64_t seed = 3;
    for (int line = 1; line <= 500; line++) {
        unsigned size = 1 + unit_random(&seed) % 40;
        unsigned start = unit_random(&seed) % (ADDRESSES - size);
        buffer_format(&text, "%x %x %d\n", start, size, line);
        int voided[] = {owners[start], owners[start + size - 1]};
        for (unsigned address = 0; address < ADDRESSES; address++) {
            if (address - start < size)
                owners[address] = line;
            else if (owners[address] == voided[0] || owners[address] == voided[1])
                owners[address] = 0;
        }
    }
    struct perf_map *map = perf_map_new();
    for (size_t done = 0, size = 0; done < text.count; done += size) {
        size = 1 + unit_random(&seed) % 30;
        perf_map_feed(map, text.items + done, size < text.count - done ? size : text.count - done);
    }
    for (unsigned address = 0; address < ADDRESSES; address++) {
        const char *name = perf_map_find(map, address);
        assert_int_equal(name ? strtol(name, NULL, 10) : 0, owners[address]);
    }
    perf_map_free(map);
    buffer_free(&text);
}

static void an_endless_perf_map_stops_growing_and_says_so(void **state)
{
    (void)state;
    struct perf_map *map = perf_map_new();
    for (unsigned i = 1; i <= 40000; i++) {
        char line[1200];
        perf_map_feed(map, line, (size_t)snprintf(line, sizeof(line), "%x0 10 %01100d\n", i, 7));
    }
    assert_in_range(perf_map_dropped(map), 1, 20000);
    assert_in_range(strlen(perf_map_find(map, 0x10)), 1000, 1024);
    perf_map_free(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_addresses_get_their_owners_function),
        cmocka_unit_test(hidden_kernel_addresses_are_refused),
        cmocka_unit_test(a_perf_map_line_counts_once_it_is_whole_and_sensible),
        cmocka_unit_test(later_lines_void_those_they_overlap_however_the_text_is_cut),
        cmocka_unit_test(an_endless_perf_map_stops_growing_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
