/* From a kernel function's name to the places of its probes. */
#include "collector/kernel/kprobes.h"
#include "tests/unit/unit.h"

#include <string.h>

static const char LISTED[] = "ffffffff81000ff0 T __pfx_vfs_read\n"
                             "ffffffff81001000 T vfs_read\n"
                             "ffffffff81001100 t vfs_read.cold\n"
                             "ffffffff81001200 t vfs_read.part.0\n"
                             "ffffffff81001300 T vfs_readv\n"
                             "ffffffff81002000 t finish_task_switch.isra.0\n"
                             "ffffffff81003000 t only_part.part.0\n"
                             "ffffffff81004000 t show\n"
                             "ffffffff81005000 T bpf_get_stack\n"
                             "ffffffff81006000 t htab_map_update_elem.isra.0\n"
                             "ffffffff82000000 D jiffies\n"
                             "ffffffffc0001000 t show\t[loop]\n"
                             "ffffffffc0002000 t show.constprop.0\t[loop]\n";

/* The low digits of the addresses, or the message. */
static const char *find_in(const char *listed, const char *name)
{
    static struct error said;
    kprobe_places places = {0};
    FILE *symbols = fmemopen((char *)listed, strlen(listed), "r");
    said.message[0] = '\0';
    size_t count = kprobes_find(symbols, name, &places, &said) ? 0 : places.count;
    for (size_t i = 0; i < count; i++)
        error_format(&said, "%s%x ", said.message, (uint32_t)places.items[i].address);
    fclose(symbols);
    vector_free(&places);
    return said.message;
}

static void each_call_passes_one_probe(void **state)
{
    (void)state;
    assert_string_equal(find_in(LISTED, "vfs_read"), "81001000 ");
    assert_string_equal(find_in(LISTED, "vfs_read_[k]"), "81001000 ");
    assert_string_equal(find_in(LISTED, "vfs_read.part.0"), "81001200 ");
    assert_string_equal(find_in(LISTED, "finish_task_switch"), "81002000 ");
    assert_string_equal(find_in(LISTED, "only_part"), "81003000 ");
    assert_string_equal(find_in(LISTED, "show"), "81004000 c0001000 c0002000 ");
    assert_string_equal(find_in(LISTED, "loop`show_[k]"), "c0001000 c0002000 ");
}

static void what_cannot_be_probed_is_refused_with_the_reason(void **state)
{
    (void)state;
    static const char *const refusals[][2] = {
        {"vfs_raed", "did you mean 'vfs_read'?"},
        {"VFS_", "did you mean 'vfs_read' or 'vfs_readv'?"},
        {"vfs_read.cold", "has no function"},
        {"jiffies", "has no function jiffies; it may be inlined"},
        {"brd`show", "has no function brd`show"},
        {"bpf_get_stack_[k]", "not safe to probe"},
        {"htab_map_update_elem.isra.0", "not safe to probe"},
    };
    for (size_t i = 0; i < sizeof(refusals) / sizeof(*refusals); i++) {
        if (!strstr(find_in(LISTED, refusals[i][0]), refusals[i][1]))
            fail_msg("%s: %s", refusals[i][0], find_in(LISTED, refusals[i][0]));
    }
}

static void hidden_addresses_serve_only_for_a_unique_name(void **state)
{
    (void)state;
    static const char hidden[] = "0000000000000000 t show\n0000000000000000 T vfs_read\n"
                                 "0000000000000000 t show\n";
    assert_string_equal(find_in(hidden, "vfs_read"), "0 ");
    assert_non_null(strstr(find_in(hidden, "show"), "hides their addresses"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_call_passes_one_probe),
        cmocka_unit_test(what_cannot_be_probed_is_refused_with_the_reason),
        cmocka_unit_test(hidden_addresses_serve_only_for_a_unique_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
