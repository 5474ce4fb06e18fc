#include "symbolizer/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { READ_BYTES = 16 * 1024, SPARE_DESCRIPTORS = 32 };

int file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const uint8_t *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        if (written > 0)
            done += (size_t)written;
    }
    return 0;
}

int file_read_all(int fd, size_t limit_bytes, struct buffer *out)
{
    for (size_t start = out->count; out->count - start <= limit_bytes;) {
        ssize_t got = read(fd, buffer_extend(out, READ_BYTES), READ_BYTES);
        out->count -= READ_BYTES - (got > 0 ? (size_t)got : 0);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -errno;
    }
    return -EFBIG;
}

int file_read_at(int directory_fd, const char *path, size_t limit_bytes, struct buffer *out)
{
    int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int result = file_read_all(fd, limit_bytes, out);
    close(fd);
    return result;
}

void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

bool file_is_shortage(int code)
{
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

const char *file_shortage_name(int code)
{
    return code == -ENOMEM ? "out of memory" : "out of descriptors";
}

/* The kernel hands out the lowest free number. */
bool file_may_keep(int fd)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur;
}
