/* Limits that a test cannot set on a real host, in a made-up /proc and cgroup tree of version 2. */
#include "collector/process/headroom.h"
#include "symbolizer/base/memory.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define MB (UINT64_C(1) << 20)
#define TOP "self/root/odd place"
#define POD TOP "/pod"
#define JVM POD "/jvm"

enum { PID = 7 };

static void put(const char *proc, const char *name, const char *text)
{
    char *path = memory_format("%s/%s", proc, name);
    for (char *slash = path + strlen(proc); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    free(path);
}

/* The first mount is covered by another file system, and the second is of another cgroup. */
static void put_mounts(const char *proc, const char *top)
{
    struct stat status;
    assert_int_equal(stat(proc, &status), 0);
    char *text = memory_format("1 0 0:0 / /covered rw - cgroup2 none rw\n"
                               "2 0 %1$u:%2$u /po /covered rw - cgroup2 none rw\n"
                               "3 0 %1$u:%2$u %3$s /odd\\040place rw shared:4 - cgroup2 none rw\n",
                               major(status.st_dev), minor(status.st_dev), top);
    put(proc, "self/mountinfo", text);
    free(text);
}

static int make_host(void **state)
{
    static const char *const files[][2] = {
        {"loadavg", "0.10 0.20 0.30 2/500 999\n"},
        {"meminfo", "MemAvailable:    1048576 kB\nCommitLimit: 2097152 kB\n"
                    "Committed_AS: 1945600 kB\n"},
        {"sys/kernel/threads-max", "100000\n"},
        {"sys/kernel/pid_max", "32768\n"},
        {"sys/vm/overcommit_memory", "0\n"},
        {"sys/vm/admin_reserve_kbytes", "8192\n"},
        {"sys/vm/user_reserve_kbytes", "131072\n"},
        {"sys/vm/max_map_count", "3\n"},
        {"sys/fs/file-max", "1000\n"},
        {"sys/fs/file-nr", "996\t0\t1000\n"},
        {"7/status", "Name:\tjava\nUid:\t5\t5\t5\t5\nVmSize:\t 1048576 kB\nVmData:\t 1024 kB\n"
                     "Threads:\t20\n"},
        {"7/limits", "Max data size   unlimited  unlimited  bytes\n"
                     "Max processes   unlimited  unlimited  processes\n"
                     "Max open files  1024       4096       files\n"
                     "Max address space  unlimited  unlimited  bytes\n"},
        {"7/maps", "one\ntwo\n"},
        {"7/fd/0", ""},
        {"7/cgroup", "1:name=systemd:/other\n0::/pod/jvm\n"},
        {"self/root/covered/pod/jvm/pids.max", "0\n"},
        {"self/root/covered/d/jvm/pids.max", "0\n"},
        {JVM "/pids.max", "max\n"},
        {JVM "/pids.current", "20\n"},
        {JVM "/memory.max", "max\n"},
        {JVM "/memory.high", "max\n"},
        {JVM "/memory.current", "209715200\n"},
        {POD "/pids.current", "30\n"},
        {POD "/memory.current", "262144000\n"},
    };
    char *proc = memory_copy_text(BUILD_FOLDER "/headroom-XXXXXX");
    assert_non_null(mkdtemp(proc));
    for (size_t i = 0; i < ARRAY_COUNT(files); i++)
        put(proc, files[i][0], files[i][1]);
    put_mounts(proc, "/");
    *state = proc;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int remove_host(void **state)
{
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

/* Exactly `free_amount` is free, and `reason` is part of the answer to a wish for more. */
static void expect(const char *proc, enum headroom_resource resource, uint64_t free_amount,
                   const char *reason)
{
    struct error error;
    uint64_t left;
    assert_int_equal(headroom_check_in(proc, PID, resource, free_amount, &left, &error), 0);
    assert_int_equal(left, free_amount);
    assert_int_equal(headroom_check_in(proc, PID, resource, left + 1, NULL, &error), -ENOSPC);
    if (!strstr(error.message, reason))
        fail_msg("%s", error.message);
}

static void the_tightest_limit_on_threads_is_named(void **state)
{
    expect(*state, HEADROOM_THREADS, 32768 - 300 - 500, "(kernel.pid_max is 32768)");
    put(*state, "sys/kernel/threads-max", "600\n");
    expect(*state, HEADROOM_THREADS, 100, "the host allows 100 more threads (kernel.threads-max");
    put(*state, JVM "/pids.max", "25\n");
    expect(*state, HEADROOM_THREADS, 5, "the JVM's cgroup allows 5 more threads (pids.max is 25)");
    put(*state, POD "/pids.max", "31\n");
    expect(*state, HEADROOM_THREADS, 1, "the cgroup /pod above the JVM's allows 1 more thread (");
    put(*state, POD "/pids.max", "10\n");
    expect(*state, HEADROOM_THREADS, 0, "allows 0 more threads (pids.max is 10)");
}

static void file_cache_is_free_memory_and_shared_memory_is_not(void **state)
{
    expect(*state, HEADROOM_MEMORY, 1024 * MB, "the host allows 1024 MB more memory (MemAvailable");
    put(*state, JVM "/memory.max", "268435456\n");
    expect(*state, HEADROOM_MEMORY, 56 * MB, "allows 56 MB more memory (memory.max is 256 MB)");
    put(*state, JVM "/memory.stat",
        "anon 1\nfile 104857600\nshmem 73400320\nfile_dirty 3145728\nfile_writeback 1048576\n"
        "inactive_file 20971520\nactive_file 10485760\n");
    expect(*state, HEADROOM_MEMORY, 86 * MB, "memory.max");
    put(*state, JVM "/memory.high", "209715200\n");
    expect(*state, HEADROOM_MEMORY, 30 * MB, "(memory.high is 200 MB)");
    put(*state, POD "/memory.max", "268435456\n");
    expect(*state, HEADROOM_MEMORY, 6 * MB, "the cgroup /pod above the JVM's allows 6 MB more");
}

static void a_mount_of_a_part_of_the_tree_is_followed(void **state)
{
    put(*state, JVM "/pids.max", "25\n");
    put(*state, "7/cgroup", "0::/kubepods/pod/jvm\n");
    put_mounts(*state, "/kubepods");
    expect(*state, HEADROOM_THREADS, 5, "pids.max is 25");
}

static void a_hosts_mount_is_searched_from_a_cgroup_namespace(void **state)
{
    put(*state, JVM "/pids.max", "25\n");
    put(*state, JVM "/cgroup.procs", "7\n");
    put(*state, TOP "/a/jvm/cgroup.procs", "77\n");
    put(*state, TOP "/z/jvm/cgroup.procs", "17\n");
    put(*state, "7/cgroup", "0::/../jvm\n");
    put_mounts(*state, "/../..");
    expect(*state, HEADROOM_THREADS, 5, "pids.max is 25");
}

static void the_commit_limit_binds_only_without_overcommit(void **state)
{
    uint64_t left;
    assert_int_equal(headroom_check_in(*state, PID, HEADROOM_ADDRESS_SPACE, MB, &left, NULL), 0);
    assert_int_equal(left, UINT64_MAX);
    put(*state, "sys/vm/overcommit_memory", "2\n");
    expect(*state, HEADROOM_ADDRESS_SPACE, (2048 - 1900 - 8 - 32) * MB, "CommitLimit is 2048 MB");
}

static void the_hosts_limits_on_files_and_mappings_count(void **state)
{
    expect(*state, HEADROOM_DESCRIPTORS, 4, "4 more open files (fs.file-max is 1000)");
    expect(*state, HEADROOM_MAPPINGS, 1, "1 more memory mapping (vm.max_map_count is 3)");
}

static void what_cannot_be_read_is_not_enough(void **state)
{
    static const char *const cases[][3] = {
        {"sys/kernel/pid_max", "", "/proc/sys/kernel/pid_max cannot be read"},
        {JVM "/pids.max", "many\n", "pids.max of the JVM's cgroup cannot be read"},
        {"7/cgroup", "0::/../beside\n", "the pids limit of cgroup /../beside cannot be read"},
        {"7/status", "Name:\tjava\n", "as it has ended"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error error;
        uint64_t left;
        put(*state, cases[i][0], cases[i][1]);
        assert_true(headroom_check_in(*state, PID, HEADROOM_THREADS, 1, &left, &error) < 0);
        assert_int_equal(left, 0);
        if (!strstr(error.message, cases[i][2]))
            fail_msg("%s", error.message);
    }
}

#define HOST_TEST(test) cmocka_unit_test_setup_teardown(test, make_host, remove_host)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(the_tightest_limit_on_threads_is_named),
        HOST_TEST(file_cache_is_free_memory_and_shared_memory_is_not),
        HOST_TEST(a_mount_of_a_part_of_the_tree_is_followed),
        HOST_TEST(a_hosts_mount_is_searched_from_a_cgroup_namespace),
        HOST_TEST(the_commit_limit_binds_only_without_overcommit),
        HOST_TEST(the_hosts_limits_on_files_and_mappings_count),
        HOST_TEST(what_cannot_be_read_is_not_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
