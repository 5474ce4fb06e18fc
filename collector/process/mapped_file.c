#include "collector/process/mapped_file.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/file_in_root.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* The device is not compared: overlayfs and btrfs show another in stat than in the mappings. */
static bool is_the_file(const struct statx *status, const struct file_mapping *mapping,
                        uint64_t mapped_unix_ns)
{
    /* Once a file is deleted and unmapped, a new one may get its inode. */
    uint64_t changed_ns =
        (uint64_t)status->stx_ctime.tv_sec * NS_PER_SECOND + status->stx_ctime.tv_nsec;
    return S_ISREG(status->stx_mode) && status->stx_ino == mapping->inode &&
           (!mapped_unix_ns || changed_ns <= mapped_unix_ns);
}

/* Takes over `path_fd`, an O_PATH descriptor or a negative errno. Looks before it opens, because
 * opening a device can act on it. Only the time of change is worth a question to a file server. */
static int open_checked(struct opening_files *opening, int path_fd,
                        const struct file_mapping *mapping, uint64_t mapped_unix_ns)
{
    struct statx status;
    int fd = path_fd < 0 ? path_fd : -ENOENT;
    if (path_fd >= 0 &&
        !statx(path_fd, "", AT_EMPTY_PATH | (mapped_unix_ns ? 0 : AT_STATX_DONT_SYNC),
               STATX_TYPE | STATX_INO | STATX_CTIME, &status) &&
        is_the_file(&status, mapping, mapped_unix_ns))
        fd = opening_files_open(opening, path_fd, &status);
    file_close(&path_fd);
    return fd >= 0 || fd == -ETIMEDOUT || file_is_shortage(fd) ? fd : -ENOENT;
}

static int find(int folder_fd, const char *path)
{
    int fd = openat(folder_fd, path, O_PATH | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int mapped_file_open(struct opening_files *opening, int proc_fd, int root_fd,
                     const struct file_mapping *mapping, const char *path, uint64_t mapped_unix_ns)
{
    char link[64];
    snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    int fd = open_checked(opening, find(proc_fd, link), mapping, 0);
    /* The process has exited, the mapping has changed its bounds, or we are not root. */
    if (fd == -ENOENT && root_fd >= 0)
        fd = open_checked(opening, file_find_in_root(root_fd, path), mapping, mapped_unix_ns);
    if (fd == -ENOENT)
        fd = open_checked(opening, find(proc_fd, "exe"), mapping, 0);
    /* /proc shows a chroot's files by their path outside it. */
    if (fd == -ENOENT)
        fd = open_checked(opening, find(AT_FDCWD, path), mapping, mapped_unix_ns);
    return fd;
}
