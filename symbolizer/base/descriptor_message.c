#include "symbolizer/base/descriptor_message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(DESCRIPTOR_MESSAGE_MAX_FDS * sizeof(int))];
};

int descriptor_message_send_all(int socket_fd, const void *bytes, size_t size, const int *fds,
                                size_t count)
{
    union control control = {.space = {0}};
    size_t fd_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (fds[i] >= 0) {
            memcpy(CMSG_DATA(&control.header) + fd_bytes, &fds[i], sizeof(int));
            fd_bytes += sizeof(int);
        }
    }
    control.header.cmsg_len = CMSG_LEN(fd_bytes);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd_bytes ? CMSG_SPACE(fd_bytes) : 0};
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

ssize_t descriptor_message_receive_all(int socket_fd, void *bytes, size_t size, int *fds,
                                       size_t count, int flags)
{
    union control control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(count * sizeof(int))};
    ssize_t got = recvmsg(socket_fd, &message, flags | MSG_CMSG_CLOEXEC);
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    if (got >= 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    return got < 0 ? -errno : got;
}

int descriptor_message_send(int socket_fd, const void *bytes, size_t size, int passed_fd)
{
    return descriptor_message_send_all(socket_fd, bytes, size, &passed_fd, 1);
}

ssize_t descriptor_message_receive(int socket_fd, void *bytes, size_t size, int *passed_fd)
{
    return descriptor_message_receive_all(socket_fd, bytes, size, passed_fd, 1, MSG_DONTWAIT);
}
