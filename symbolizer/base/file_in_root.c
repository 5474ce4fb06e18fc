#include "symbolizer/base/file_in_root.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int find_without_links(int root_fd, const char *path)
{
    char *steps = memory_copy_text(path);
    char *rest = NULL;
    int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    for (char *step = strtok_r(steps, "/", &rest); step && fd >= 0;
         step = strtok_r(NULL, "/", &rest)) {
        int next = strcmp(step, "..") ? openat(fd, step, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
        close(fd);
        fd = next;
    }
    free(steps);
    return fd;
}

int file_find_in_root(int root_fd, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int found = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    if (found < 0 && (errno == ENOSYS || errno == EPERM))
        found = find_without_links(root_fd, path);
    return found >= 0 ? found : file_is_shortage(-errno) ? -errno : -ENOENT;
}

int file_open_in_root(int root_fd, const char *path)
{
    int found = file_find_in_root(root_fd, path);
    if (found < 0)
        return found;

    /* Merely opening a device or a pipe can have effects, so the kind is checked first. */
    int fd = -ENOENT;
    struct stat status;
    if (fstat(found, &status) == 0 && S_ISREG(status.st_mode)) {
        char again[sizeof("/proc/self/fd/-2147483648")];
        snprintf(again, sizeof(again), "/proc/self/fd/%d", found);
        fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        fd = fd < 0 ? -errno : fd;
    }
    close(found);
    return fd;
}
