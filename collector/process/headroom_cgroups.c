#include "collector/process/headroom_tally.h"
#include "collector/procfs/cgroup_folder.h"
#include "collector/procfs/kernel_number.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_STATISTICS_BYTES = 1 << 20 };

static const struct cgroup_limit {
    const char *controller;
    const char *limit_file;
    const char *usage_file;
    /* The line of memory.stat that has the least of this limit among all ancestors. */
    const char *inherited_key;
    int version;
    bool counts_file_cache;
} limit_table[] = {
    {"pids", "pids.max", "pids.current", NULL, 1, false},
    {"pids", "pids.max", "pids.current", NULL, 2, false},
    {"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "hierarchical_memory_limit", 1,
     true},
    {"memory", "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes",
     "hierarchical_memsw_limit", 1, true},
    {"memory", "memory.kmem.limit_in_bytes", "memory.kmem.usage_in_bytes", NULL, 1, false},
    {"memory", "memory.max", "memory.current", NULL, 2, true},
    {"memory", "memory.high", "memory.current", NULL, 2, true},
};

/* Lines of memory.stat, by version. Shared memory and locked pages are on neither file list. */
static const char *const cache_keys[][2] = {
    [1] = {"total_active_file", "total_inactive_file"},
    [2] = {"active_file", "inactive_file"},
};

/* The file cache, which the kernel writes out and drops before it kills for memory; 0 if that
 * cannot be read. */
static uint64_t file_cache_bytes(int folder_fd, int version)
{
    struct buffer file = {0};
    file_read_at(folder_fd, "memory.stat", LARGEST_STATISTICS_BYTES, &file);
    uint64_t active, inactive;
    bool is_known = kernel_number_find(buffer_text(&file), cache_keys[version][0], &active) &&
                    kernel_number_find(buffer_text(&file), cache_keys[version][1], &inactive);
    buffer_free(&file);
    return is_known ? active + inactive : 0;
}

static bool read_figure(struct headroom_tally *tally, int folder_fd, const char *holder,
                        const char *file, bool may_be_missing, uint64_t *value)
{
    int result = kernel_number_read(folder_fd, file, "", value);
    if (result && !(may_be_missing && result == -ENOENT))
        headroom_tally_refuse(tally, result, "%s of %s cannot be read (%s); run as root", file,
                              holder, strerror(-result));
    return !result;
}

static void tally_use(struct headroom_tally *tally, int folder_fd, const char *holder,
                      const struct cgroup_limit *row, uint64_t limit)
{
    uint64_t used;
    if (limit >= CGROUP_LEAST_UNLIMITED ||
        !read_figure(tally, folder_fd, holder, row->usage_file, false, &used))
        return;
    /* memory.stat is the one costly file, so it is read only where it can matter. */
    if (row->counts_file_cache && headroom_less(limit, used) < tally->left)
        used = headroom_less(used, file_cache_bytes(folder_fd, row->version));
    headroom_tally_limit(tally, holder, row->limit_file, limit, used);
}

static void tally_folder(struct headroom_tally *tally, const struct cgroup_folder *folder,
                         const char *controller, const char *holder)
{
    int fd = cgroup_folder_descriptor(folder);
    if (fd < 0) {
        headroom_tally_refuse(tally, fd, "%s cannot be read (%s); run as root", holder,
                              strerror(-fd));
        return;
    }
    for (size_t i = 0; i < ARRAY_COUNT(limit_table); i++) {
        const struct cgroup_limit *row = &limit_table[i];
        uint64_t limit;
        if (row->version != folder->version || strcmp(row->controller, controller) != 0)
            continue;
        /* The file is missing in the root, and where the controller is off. */
        if (read_figure(tally, fd, holder, row->limit_file, true, &limit))
            tally_use(tally, fd, holder, row, limit);
        /* What else a hidden ancestor holds is unknown, but it holds at least this cgroup. */
        if (folder->has_hidden_ancestors && !folder->path[0] && row->inherited_key &&
            kernel_number_read(fd, "memory.stat", row->inherited_key, &limit) == 0)
            tally_use(tally, fd, "a cgroup above the JVM's", row, limit);
    }
    file_close(&fd);
}

bool headroom_tally_cgroups(struct headroom_tally *tally, const char *controller)
{
    struct cgroup_folder folder;
    struct error error;
    int result = cgroup_folder_open(tally->proc_fd, tally->pid, controller, &folder, &error);
    if (result)
        headroom_tally_refuse(tally, result, "%s", error.message);
    if (folder.version)
        tally_folder(tally, &folder, controller, "the JVM's cgroup");
    while (cgroup_folder_climb(&folder)) {
        char *holder =
            memory_format("the cgroup %s above the JVM's", folder.path[0] ? folder.path : "/");
        tally_folder(tally, &folder, controller, holder);
        free(holder);
    }
    cgroup_folder_close(&folder);
    return folder.has_hidden_ancestors;
}
