#include "collector/process/mapped_file.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/file_in_root.h"
#include "symbolizer/base/units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* The device is not compared: overlayfs and btrfs show another in stat than in the mappings. */
static bool is_the_file(int fd, const struct file_mapping *mapping, uint64_t mapped_unix_ns)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_ino != mapping->inode)
        return false;
    /* Once a file is deleted and unmapped, a new one may get its inode. */
    uint64_t changed_ns =
        (uint64_t)status.st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_ctim.tv_nsec;
    return !mapped_unix_ns || changed_ns <= mapped_unix_ns;
}

/* Looks before it opens, because opening a device can act on it. */
static int open_checked(int folder_fd, const char *path, const struct file_mapping *mapping,
                        uint64_t mapped_unix_ns)
{
    int path_fd = openat(folder_fd, path, O_PATH | O_CLOEXEC);
    int fd = -1;
    if (is_the_file(path_fd, mapping, mapped_unix_ns)) {
        char again[64];
        snprintf(again, sizeof(again), "/proc/self/fd/%d", path_fd);
        fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    file_close(&path_fd);
    return fd;
}

int mapped_file_open(int proc_fd, int root_fd, const struct file_mapping *mapping, const char *path,
                     uint64_t mapped_unix_ns)
{
    char link[64];
    snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    int fd = open_checked(proc_fd, link, mapping, 0);
    if (fd >= 0)
        return fd;

    /* The process has exited, the mapping has changed its bounds, or we are not root. */
    fd = root_fd < 0 ? -1 : file_open_in_root(root_fd, path);
    if (is_the_file(fd, mapping, mapped_unix_ns))
        return fd;
    file_close(&fd);
    fd = open_checked(proc_fd, "exe", mapping, 0);
    /* /proc shows a chroot's files by their path outside it. */
    return fd >= 0 ? fd : open_checked(AT_FDCWD, path, mapping, mapped_unix_ns);
}
