#include "collector/process/targets.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU

enum { LARGEST_PID_LIST_BYTES = 64 << 20 };

/* Those of version 1, in the order in which a name is sought in their hierarchies. */
static const struct {
    const char *name;
    const char *usual_folder;
    /* Each of its cgroups has this file. */
    const char *file;
} controllers[] = {
    {"pids", "pids/", "pids.max"},           {"memory", "memory/", "memory.usage_in_bytes"},
    {"cpu", "cpu/", "cpu.shares"},           {"cpuacct", "cpuacct/", "cpuacct.usage"},
    {"devices", "devices/", "devices.list"}, {"freezer", "freezer/", "freezer.state"},
    {"io", "blkio/", "blkio.reset_stats"},   {"cpuset", "cpuset/", "cpuset.cpus"},
};

static const char *find_controller(int cgroup_fd)
{
    for (size_t i = 0; i < ARRAY_COUNT(controllers); i++) {
        if (faccessat(cgroup_fd, controllers[i].file, F_OK, 0) == 0)
            return controllers[i].name;
    }
    return NULL;
}

/* Returns -ENOENT if that is no cgroup, and -ENOTSUP for one of version 1 without a controller. */
static int try_cgroup(struct targets *targets, const char *top, const char *folder,
                      const char *path)
{
    char *whole = memory_format("%s%s%s", top, folder, path);
    int fd = open(whole, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(whole);
    struct statfs system = {0};
    struct stat status;
    bool is_open = fd >= 0 && fstatfs(fd, &system) == 0 && fstat(fd, &status) == 0;
    bool is_version_1 = is_open && system.f_type == CGROUP_SUPER_MAGIC;
    const char *controller = is_version_1 ? find_controller(fd) : NULL;
    if (!is_open || (!controller && system.f_type != CGROUP2_SUPER_MAGIC)) {
        file_close(&fd);
        return is_version_1 ? -ENOTSUP : -ENOENT;
    }
    targets->kind = TARGET_CGROUP;
    targets->cgroup_fd = fd;
    targets->cgroup_id = status.st_ino;
    targets->cgroup_controller = controller;
    return 0;
}

int targets_set_cgroup(struct targets *targets, const char *path, struct error *error)
{
    static const char top[] = "/sys/fs/cgroup/";
    int result = try_cgroup(targets, "", "", path);
    if (result == -ENOENT)
        result = try_cgroup(targets, top, "", path);
    if (result == -ENOENT)
        result = try_cgroup(targets, top, "unified/", path);
    for (size_t i = 0; (result == -ENOENT || result == -ENOTSUP) && i < ARRAY_COUNT(controllers);
         i++) {
        int found = try_cgroup(targets, top, controllers[i].usual_folder, path);
        result = found == -ENOENT ? result : found;
    }
    if (result == -ENOTSUP)
        return error_set(error, result,
                         "%s is a cgroup of version 1 that has no controller to go by; give its "
                         "twin under /sys/fs/cgroup/pids or memory, or its processes with -p",
                         path);
    if (result)
        return error_set(error, result,
                         "no cgroup %s; give its folder, or its path as in /proc/PID/cgroup", path);
    return 0;
}

void targets_free(struct targets *targets)
{
    if (targets->kind == TARGET_CGROUP)
        file_close(&targets->cgroup_fd);
    vector_free(&targets->pids);
}

static void list_cgroup(int parent_fd, const char *name, pid_list *pids)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        file_close(&fd);
        return;
    }
    struct buffer members = {0};
    file_read_at(fd, "cgroup.procs", LARGEST_PID_LIST_BYTES, &members);
    char *end = NULL;
    for (const char *line = buffer_text(&members);; line = end) {
        /* A process that this namespace cannot see is listed as 0. */
        pid_t pid = (pid_t)strtol(line, &end, 10);
        if (end == line)
            break;
        if (pid > 0)
            vector_push(pids, pid);
    }
    buffer_free(&members);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            list_cgroup(fd, entry->d_name, pids);
    }
    closedir(entries);
}

void targets_list(const struct targets *targets, pid_list *pids)
{
    if (targets->kind == TARGET_HOST)
        proc_list_processes(pids);
    if (targets->kind == TARGET_CGROUP)
        list_cgroup(targets->cgroup_fd, ".", pids);
    for (size_t i = 0; i < targets->pids.count; i++)
        vector_push(pids, targets->pids.items[i]);
}

bool targets_are_whole_kernel(const struct targets *targets)
{
    struct stat status;
    return targets->kind == TARGET_HOST && stat("/proc/self/ns/pid", &status) == 0 &&
           status.st_ino == FIRST_PID_NAMESPACE_INODE;
}

int targets_check_proc(struct error *error)
{
    char self[32] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return 0;
    return error_set(error, -ENOENT,
                     "/proc is missing or belongs to another PID namespace; mount one for this "
                     "namespace, as 'unshare --mount-proc' does");
}
