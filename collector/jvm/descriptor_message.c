#include "collector/jvm/descriptor_message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

int descriptor_message_send(int socket_fd, const void *bytes, size_t size, int passed_fd)
{
    union control control = {.space = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = passed_fd < 0 ? 0 : sizeof(control)};
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

ssize_t descriptor_message_receive(int socket_fd, void *bytes, size_t size, int *passed_fd)
{
    union control control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = recvmsg(socket_fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    *passed_fd = -1;
    if (got >= 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(passed_fd, CMSG_DATA(&control.header), sizeof(int));
    return got < 0 ? -errno : got;
}
