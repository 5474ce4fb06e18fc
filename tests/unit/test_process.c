/* Reading what /proc and uname say of processes and of the kernel. */
#include "collector/kernel/kernel_facts.h"
#include "collector/procfs/cgroup_name.h"
#include "collector/procfs/maps.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/container_id.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdlib.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"

static const char maps_text[] =
    "55d0c0a00000-55d0c0a01000 r--p 00000000 fe:00 17                         /usr/bin/cat\n"
    "55d0c0a01000-55d0c0a06000 r-xp 00001000 fe:00 17                         /usr/bin/cat\n"
    "7f0000000000-7f0000270000 rwxp 00000000 00:00 0 \n"
    "7f1000000000-7f1000001000 r-xs 1ffff0000 103:02 5000000000 /tmp/a b.so (deleted)\n"
    "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0                  [vsyscall]";

static void describe_mapping(void *text, const struct file_mapping *mapping)
{
    buffer_format(text, "%" PRIx64 "+%" PRIx64 "@%" PRIx64 " %" PRIu64 " <%s>\n", mapping->start,
                  mapping->end - mapping->start, mapping->file_offset, mapping->inode,
                  mapping->path);
}

static void only_executable_mappings_are_visited(void **state)
{
    (void)state;
    char *text = memory_copy_text(maps_text);
    struct buffer seen = {0};
    maps_parse(text, describe_mapping, &seen);
    assert_string_equal(buffer_text(&seen),
                        "55d0c0a01000+5000@1000 17 </usr/bin/cat>\n"
                        "7f0000000000+270000@0 0 <>\n"
                        "7f1000000000+1000@1ffff0000 5000000000 </tmp/a b.so (deleted)>\n"
                        "ffffffffff600000+1000@0 0 <[vsyscall]>\n");
    buffer_free(&seen);
    free(text);
}

static void count_mapping(void *count, const struct file_mapping *mapping)
{
    (void)mapping;
    ++*(size_t *)count;
}

static void maps_that_are_cut_anywhere_keep_their_whole_lines(void **state)
{
    (void)state;
    size_t earlier = 0;
    for (int length = 0; length < (int)sizeof(maps_text); length++) {
        char *text = memory_format("%.*s", length, maps_text);
        size_t count = 0;
        maps_parse(text, count_mapping, &count);
        assert_in_range(count, earlier, earlier + 1);
        earlier = count;
        free(text);
    }
    assert_int_equal(earlier, 4);
}

static void check_names(char *(*name_of)(const char *), const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *name = name_of(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

static void a_containers_cgroup_wins_and_then_that_of_version_2(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"0::/system.slice/kafka.service\n", "/system.slice/kafka.service"},
        {"4:memory:/old\n0::/new\n", "/new"},
        {"5:cpuset:/\n4:cpu,cpuacct:/docker/x\n1:name=systemd:/\n0::/\n", "/docker/x"},
        {"9:rdma:/other\n4:pids:/docker/" ID "\n0::/containerd.service\n", "/docker/" ID},
        {"4:pids:/docker/" ID "\n0::/docker-" ID ".scope\n", "/docker-" ID ".scope"},
        {"0::/a:b/c d", "/a:b/c d"},
        {"0::/\n", "/"},
        {"", ""},
    };
    check_names(cgroup_name_parse, cases, ARRAY_COUNT(cases));
}

static char *name_outside_container(const char *name)
{
    return cgroup_name_outside("/kubepods/pod1/own", name);
}

static void a_cgroup_gets_its_name_outside_a_namespace(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/", "/kubepods/pod1/own"},
        {"/inner", "/kubepods/pod1/own/inner"},
        {"/..", "/kubepods/pod1"},
        {"/../../pod2/other", "/kubepods/pod2/other"},
        {"/../..odd", "/kubepods/pod1/..odd"},
        {"/../../..", "/"},
        {"/../../../../system.slice", "/system.slice"},
    };
    check_names(name_outside_container, cases, ARRAY_COUNT(cases));
}

static void each_runtimes_container_id_is_found(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/docker/" ID, "0123456789ab"},
        {"/system.slice/docker-" ID ".scope", "0123456789ab"},
        {"/kubepods.slice/kubepods-pod1f2e_3d4c.slice/cri-containerd-" ID ".scope", "0123456789ab"},
        {"/kubepods/burstable/pod1f2e-3d4c/crio-" ID, "0123456789ab"},
        {"/machine.slice/libpod-" ID ".scope/container", "0123456789ab"},
        {"/docker/" ID "/docker/" OTHER_ID, "fedcba987654"},
        {"/docker/" ID "0", ""},
        {"/user.slice/user-1000.slice/session-2.scope", ""},
        {"", ""},
    };
    check_names(container_id_short, cases, ARRAY_COUNT(cases));
}

static void the_freeze_is_told_by_the_true_version(void **state)
{
    (void)state;
    static const struct {
        const char *release, *version, *signature;
        bool freezes;
    } cases[] = {
        {"5.18.19", "#1 SMP", "", false},
        {"5.19.0", "#1 SMP", "", true},
        {"6.0.19", "#1 SMP", "", true},
        {"6.1.35", "#1 SMP", "", true},
        {"6.1.36", "#1 SMP", "", false},
        {"6.2.16", "#1 SMP", "", true},
        {"6.3.9-arch1-1", "#1 SMP", "", true},
        {"6.3.10", "#1 SMP", "", false},
        {"6.4", "#1 SMP", "", false},
        {"7.0.0", "#1 SMP", "", false},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "", true},
        {"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)", "", false},
        {"6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.78\n", false},
        {"6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16\n", true},
        {"unknown", "", "", false},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        if (kernel_version_can_freeze(cases[i].release, cases[i].version, cases[i].signature) !=
            cases[i].freezes)
            fail_msg("wrong for %s", cases[i].release);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_executable_mappings_are_visited),
        cmocka_unit_test(maps_that_are_cut_anywhere_keep_their_whole_lines),
        cmocka_unit_test(a_containers_cgroup_wins_and_then_that_of_version_2),
        cmocka_unit_test(a_cgroup_gets_its_name_outside_a_namespace),
        cmocka_unit_test(each_runtimes_container_id_is_found),
        cmocka_unit_test(the_freeze_is_told_by_the_true_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
