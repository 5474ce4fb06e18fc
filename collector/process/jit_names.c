#include "collector/process/jit_names.h"

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/file_in_root.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/elf/perf_map.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_NS (100 * NS_PER_MS)

enum { MOST_BYTES_AT_ONCE = 256 << 20 };

struct jit_names {
    struct perf_map *map;
    int fd;
    uint64_t read_ns;
};

struct jit_names *jit_names_new(void)
{
    struct jit_names *names = memory_zeroed(1, sizeof(*names));
    names->map = perf_map_new();
    names->fd = -1;
    return names;
}

void jit_names_free(struct jit_names *names)
{
    if (!names)
        return;
    perf_map_free(names->map);
    file_close(&names->fd);
    free(names);
}

/* Not a file that another user planted, or that an earlier process with this pid left. */
static int open_map(const struct image *image)
{
    struct proc_status process;
    if (!image->root || proc_read_status(image->pid, &process))
        return -1;
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", process.inner_pid);
    int fd = file_open_in_root(elf_root_fd(image->root), path);
    struct stat file;
    if (fd < 0 || !file_may_keep(fd) || fstat(fd, &file) ||
        (file.st_uid != process.uid && file.st_uid != 0) ||
        (uint64_t)(file.st_mtime + 1) * NS_PER_SECOND < image->start_unix_ns)
        file_close(&fd);
    return fd;
}

const char *jit_names_find(struct jit_names *names, const struct image *image, uint64_t address,
                           uint64_t time_ns)
{
    if (time_ns > names->read_ns + (names->fd < 0 ? RETRY_NS : 0)) {
        names->read_ns = clock_monotonic_ns();
        if (names->fd < 0)
            names->fd = open_map(image);
        char bytes[16384];
        ssize_t got = 0;
        for (size_t total = 0; names->fd >= 0 && total < MOST_BYTES_AT_ONCE &&
                               (got = read(names->fd, bytes, sizeof(bytes))) > 0;
             total += (size_t)got)
            perf_map_feed(names->map, bytes, (size_t)got);
    }
    return perf_map_find(names->map, address);
}

bool jit_names_are_cut(const struct jit_names *names)
{
    return perf_map_dropped(names->map) > 0;
}
