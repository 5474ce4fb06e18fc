#include "collector/process/headroom.h"

#include "collector/process/headroom_tally.h"
#include "collector/process/thread_trial.h"
#include "collector/procfs/kernel_number.h"
#include "collector/procfs/live_thread.h"
#include "symbolizer/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_USER_NAMESPACE_INODE 0xeffffffdU
#define HOST "the host"
#define PROCESS "the JVM's resource limit"

enum {
    LARGEST_FILE_BYTES = 1 << 20,
    /* The kernel gives out the lowest pids only once. */
    RESERVED_PIDS = 300,
    OVERCOMMIT_NEVER = 2,
};

/* Returns whether `result` is 0. Else notes that `path`, in /proc or /proc/PID, is unreadable. */
static bool was_read(struct headroom_tally *tally, int folder_fd, const char *path, int result)
{
    char process[16] = "";
    if (folder_fd == tally->process_fd)
        snprintf(process, sizeof(process), "%d/", tally->pid);
    if (result)
        headroom_tally_refuse(
            tally, result, "/proc/%s%s cannot be read (%s); %s", process, path, strerror(-result),
            result == -EACCES || result == -EPERM ? "run as root"
                                                  : "run where the whole of /proc is mounted");
    return !result;
}

static bool read_host(struct headroom_tally *tally, const char *path, const char *key,
                      uint64_t *value)
{
    int fd = tally->proc_fd;
    return was_read(tally, fd, path, kernel_number_read(fd, path, key, value));
}

static bool read_process(struct headroom_tally *tally, const char *path, const char *key,
                         uint64_t *value)
{
    int fd = tally->process_fd;
    return was_read(tally, fd, path, kernel_number_read(fd, path, key, value));
}

/* The number that follows `mark` in a file, or false. */
static bool read_after(struct headroom_tally *tally, int folder_fd, const char *path,
                       const char *mark, int base, uint64_t *value)
{
    struct buffer text = {0};
    int result = file_read_at(folder_fd, path, LARGEST_FILE_BYTES, &text);
    const char *place = strstr(buffer_text(&text), mark);
    *value = place ? strtoull(place + strlen(mark), NULL, base) : 0;
    buffer_free(&text);
    return was_read(tally, folder_fd, path, result ?: place ? 0 : -ENODATA);
}

static ino_t user_namespace(int folder_fd, const char *path)
{
    struct stat status;
    return fstatat(folder_fd, path, &status, 0) == 0 ? status.st_ino : 0;
}

/* RLIMIT_NPROC spares the host's root, and two capabilities if they are held on the host. */
static bool is_spared(struct headroom_tally *tally, uint64_t uid)
{
    uint64_t capabilities;
    if (uid == 0 && user_namespace(tally->proc_fd, "self/ns/user") == FIRST_USER_NAMESPACE_INODE)
        return true;
    return user_namespace(tally->process_fd, "ns/user") == FIRST_USER_NAMESPACE_INODE &&
           read_after(tally, tally->process_fd, "status", "\nCapEff:", 16, &capabilities) &&
           capabilities & (1U << CAP_SYS_RESOURCE | 1U << CAP_SYS_ADMIN);
}

/* The kernel counts a user's threads apart in each user namespace. */
static int try_as_user(const struct headroom_tally *tally, uid_t uid, uint64_t limit)
{
    int namespace_fd = -1;
    if (user_namespace(tally->process_fd, "ns/user") !=
            user_namespace(tally->proc_fd, "self/ns/user") &&
        (namespace_fd = openat(tally->process_fd, "ns/user", O_RDONLY | O_CLOEXEC)) < 0)
        return -errno;
    int result = thread_trial_for_user(uid, namespace_fd, limit, tally->wanted);
    file_close(&namespace_fd);
    return result;
}

/* No file has the number of a user's threads. It lies between the process's and the host's. */
static void tally_user_threads(struct headroom_tally *tally, uint64_t host_threads)
{
    uint64_t limit, uid, own_threads;
    if (!read_process(tally, "limits", "Max processes", &limit) || limit == UINT64_MAX ||
        !read_process(tally, "status", "Uid:", &uid) || is_spared(tally, uid) ||
        !read_process(tally, "status", "Threads:", &own_threads))
        return;
    uint64_t least_left = headroom_less(limit, host_threads);
    if (least_left >= tally->wanted || tally->result) {
        tally->left = MIN(tally->left, least_left);
        return;
    }
    int result = headroom_less(limit, own_threads) < tally->wanted
                     ? -EAGAIN
                     : try_as_user(tally, (uid_t)uid, limit);
    if (result == -EAGAIN)
        headroom_tally_refuse(tally, -ENOSPC,
                              "the JVM's user may start fewer than the %" PRIu64
                              " threads that must be free (RLIMIT_NPROC is %" PRIu64 ")",
                              tally->wanted, limit);
    else if (result)
        headroom_tally_refuse(tally, result,
                              "the threads of the JVM's user cannot be counted against its "
                              "RLIMIT_NPROC of %" PRIu64 " (%s); run as root, or raise that limit",
                              limit, strerror(-result));
    tally->left = MIN(tally->left, tally->wanted);
}

/* The cgroups above a container, such as its pod's, hold the collector too. */
static void tally_hidden_cgroups(struct headroom_tally *tally)
{
    int result = tally->result ? 0 : thread_trial_in_cgroup(tally->wanted);
    if (result == -EAGAIN)
        headroom_tally_refuse(tally, -ENOSPC,
                              "this container may start fewer than the %" PRIu64
                              " threads that must be free (its limit cannot be read from inside)",
                              tally->wanted);
    else if (result)
        headroom_tally_refuse(tally, result,
                              "the thread limits above this container can be neither read nor "
                              "tried (%s); run on the host",
                              strerror(-result));
    tally->left = MIN(tally->left, tally->wanted);
}

static void tally_threads(struct headroom_tally *tally)
{
    bool has_hidden_cgroups = headroom_tally_cgroups(tally, "pids");
    uint64_t threads, limit;
    /* `0.10 0.20 0.30 running/all last-pid` */
    if (!read_after(tally, tally->proc_fd, "loadavg", "/", 10, &threads))
        return;
    if (read_host(tally, "sys/kernel/threads-max", "", &limit))
        headroom_tally_limit(tally, HOST, "kernel.threads-max", limit, threads);
    if (read_host(tally, "sys/kernel/pid_max", "", &limit))
        headroom_tally_limit(tally, HOST, "kernel.pid_max", limit, threads + RESERVED_PIDS);
    tally_user_threads(tally, threads);
    if (has_hidden_cgroups)
        tally_hidden_cgroups(tally);
}

static void tally_memory(struct headroom_tally *tally)
{
    uint64_t available;
    if (read_host(tally, "meminfo", "MemAvailable:", &available))
        headroom_tally_limit(tally, HOST, "MemAvailable", available, 0);
    headroom_tally_cgroups(tally, "memory");
}

static void tally_commit_limit(struct headroom_tally *tally)
{
    uint64_t mode, limit, committed, size, root_kilobytes, user_kilobytes;
    if (!read_host(tally, "sys/vm/overcommit_memory", "", &mode) || mode != OVERCOMMIT_NEVER ||
        !read_host(tally, "meminfo", "CommitLimit:", &limit) ||
        !read_host(tally, "meminfo", "Committed_AS:", &committed) ||
        !read_host(tally, "sys/vm/admin_reserve_kbytes", "", &root_kilobytes) ||
        !read_host(tally, "sys/vm/user_reserve_kbytes", "", &user_kilobytes) ||
        !read_process(tally, "status", "VmSize:", &size))
        return;
    /* The two reserves that __vm_enough_memory holds back. */
    uint64_t reserved = (root_kilobytes << 10) + MIN(size / 32, user_kilobytes << 10);
    headroom_tally_limit(tally, HOST, "with vm.overcommit_memory=2, CommitLimit", limit,
                         committed + reserved);
}

static void tally_address_space(struct headroom_tally *tally)
{
    uint64_t limit, used;
    if (read_process(tally, "limits", "Max address space", &limit) &&
        read_process(tally, "status", "VmSize:", &used))
        headroom_tally_limit(tally, PROCESS, "RLIMIT_AS", limit, used);
    if (read_process(tally, "limits", "Max data size", &limit) &&
        read_process(tally, "status", "VmData:", &used))
        headroom_tally_limit(tally, PROCESS, "RLIMIT_DATA", limit, used);
    tally_commit_limit(tally);
}

/* Counts no further than about `most`. */
static int count_mappings(int process_fd, uint64_t most, uint64_t *count)
{
    int fd = openat(process_fd, "maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    char text[4096];
    ssize_t size = 0;
    while (*count < most && (size = TEMP_FAILURE_RETRY(read(fd, text, sizeof(text)))) > 0) {
        for (ssize_t i = 0; i < size; i++)
            *count += text[i] == '\n';
    }
    int result = size < 0 ? -errno : *count ? 0 : -ENODATA;
    close(fd);
    return result;
}

static void tally_mappings(struct headroom_tally *tally)
{
    uint64_t limit, count = 0;
    if (read_host(tally, "sys/vm/max_map_count", "", &limit) &&
        was_read(tally, tally->process_fd, "maps",
                 count_mappings(tally->process_fd, limit, &count)))
        headroom_tally_limit(tally, HOST, "vm.max_map_count", limit, count);
}

/* The limit is on a descriptor's number, so those opened before it was lowered may not count. */
static int count_descriptors_below(int process_fd, uint64_t limit, uint64_t *count)
{
    int fd = openat(process_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        int result = -errno;
        file_close(&fd);
        return result;
    }
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        *count += entry->d_name[0] != '.' && strtoull(entry->d_name, NULL, 10) < limit;
    int result = -errno;
    closedir(entries);
    return result;
}

static void tally_descriptors(struct headroom_tally *tally)
{
    uint64_t limit, count = 0;
    if (read_process(tally, "limits", "Max open files", &limit) &&
        was_read(tally, tally->process_fd, "fd",
                 count_descriptors_below(tally->process_fd, limit, &count)))
        headroom_tally_limit(tally, PROCESS, "RLIMIT_NOFILE", limit, count);
    if (read_host(tally, "sys/fs/file-max", "", &limit) &&
        read_host(tally, "sys/fs/file-nr", "", &count))
        headroom_tally_limit(tally, HOST, "fs.file-max", limit, count);
}

static const struct {
    void (*tally)(struct headroom_tally *tally);
    const char *unit;
    const char *kind;
} resource_table[] = {
    [HEADROOM_THREADS] = {tally_threads, "thread", NULL},
    [HEADROOM_MEMORY] = {tally_memory, NULL, "memory"},
    [HEADROOM_ADDRESS_SPACE] = {tally_address_space, NULL, "address space"},
    [HEADROOM_MAPPINGS] = {tally_mappings, "memory mapping", NULL},
    [HEADROOM_DESCRIPTORS] = {tally_descriptors, "open file", NULL},
};

static bool open_process(struct headroom_tally *tally)
{
    char name[16];
    snprintf(name, sizeof(name), "%d", live_thread_in(tally->proc_fd, tally->pid));
    tally->process_fd = openat(tally->proc_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    uint64_t size;
    int result = tally->process_fd < 0
                     ? -errno
                     : kernel_number_read(tally->process_fd, "status", "VmSize:", &size);
    if (result == -ENOENT || result == -ESRCH || result == -ENODATA)
        headroom_tally_refuse(tally, -ESRCH, "the JVM's limits cannot be read, as it has ended");
    return was_read(tally, tally->process_fd, "status", result);
}

int headroom_check_in(const char *proc_path, pid_t pid, enum headroom_resource resource,
                      uint64_t wanted, uint64_t *left, struct error *error)
{
    struct headroom_tally tally = {.proc_fd = open(proc_path, O_PATH | O_DIRECTORY | O_CLOEXEC),
                                   .process_fd = -1,
                                   .pid = pid,
                                   .wanted = wanted,
                                   .unit = resource_table[resource].unit,
                                   .kind = resource_table[resource].kind,
                                   .left = UINT64_MAX,
                                   .error = error};
    if (tally.proc_fd < 0)
        headroom_tally_refuse(&tally, -errno, "%s cannot be read (%m)", proc_path);
    else if (open_process(&tally))
        resource_table[resource].tally(&tally);
    file_close(&tally.process_fd);
    file_close(&tally.proc_fd);
    if (left)
        *left = tally.left;
    return tally.result;
}

int headroom_check(pid_t pid, enum headroom_resource resource, uint64_t wanted, uint64_t *left,
                   struct error *error)
{
    return headroom_check_in("/proc", pid, resource, wanted, left, error);
}
