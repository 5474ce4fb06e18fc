#include "symbolizer/elf/held_file.h"

#include "symbolizer/base/descriptor_message.h"
#include "symbolizer/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/vfs.h>

/* A process cannot pass a descriptor while its user has more of them in sockets than it may open,
 * which is often 1,024. Our user's other programs must not come near that. */
enum { MOST_PARKED_FILES = 256 };

/* A FUSE server need not tell its statistics. */
static bool may_be_on_fuse(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) || system.f_type == FUSE_SUPER_MAGIC;
}

static bool park(int fd, struct held_file *file)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return false;
    int result = descriptor_message_send(ends[1], "", 1, fd);
    file_close(&ends[1]);
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    file->fd = ends[0];
    file->status_fd = open(link, O_PATH | O_CLOEXEC);
    return !result && file->status_fd >= 0;
}

int held_file_open(int fd, atomic_uint *parked_count, struct held_file *file)
{
    *file = HELD_FILE_NONE;
    if (may_be_on_fuse(fd)) {
        file->parked_count = parked_count;
        if ((*parked_count)++ >= MOST_PARKED_FILES || !park(fd, file))
            held_file_close(file);
    }
    if (file->fd < 0)
        file->fd = file->status_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (file->fd >= 0 && file_may_keep(file->fd) && file_may_keep(file->status_fd))
        return 0;
    held_file_close(file);
    return -EMFILE;
}

void held_file_close(struct held_file *file)
{
    if (file->parked_count) {
        --*file->parked_count;
        file_close(&file->status_fd);
    }
    file_close(&file->fd);
    *file = HELD_FILE_NONE;
}

int held_file_unpark(int fd)
{
    char byte;
    int readable_fd = -1;
    if (fd < 0 || descriptor_message_receive_all(fd, &byte, 1, &readable_fd, 1,
                                                 MSG_PEEK | MSG_DONTWAIT) == -ENOTSOCK)
        return fd;
    file_close(&fd);
    return readable_fd;
}
