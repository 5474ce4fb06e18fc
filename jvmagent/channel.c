#include "jvmagent/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { BACKLOG = 128, RETRY_MS = 100, UNMAPPED_UID = 65534 };

static uint64_t listener_cookie;
/* Of the collector that is being served. */
static uint64_t connection_cookie;

/* Old glibc has no wrappers for getrandom and memfd_create. */
static uint64_t random_number(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t number = (uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec;
    syscall(SYS_getrandom, &number, sizeof(number), GRND_NONBLOCK);
    return number;
}

static bool show_address(const char *name)
{
    int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC);
    if (fd < 0)
        return false;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    close(fd);
    return page != MAP_FAILED && madvise(page, 1, MADV_DONTFORK) == 0;
}

/* The kernel never gives two sockets the same. 0 for what is no socket. */
static uint64_t socket_cookie(int fd)
{
    uint64_t cookie = 0;
    socklen_t size = sizeof(cookie);
    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &size);
    return cookie;
}

bool channel_is_ours(int fd)
{
    uint64_t cookie = socket_cookie(fd);
    return cookie == listener_cookie || cookie == connection_cookie;
}

int channel_listen(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *name = address.sun_path + 1;
    int length =
        snprintf(name, AGENT_ADDRESS_BYTES, AGENT_ADDRESS_PREFIX "%016" PRIx64, random_number());
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    listener_cookie = connection_cookie = socket_cookie(listener);
    if (bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, BACKLOG) == 0 &&
        show_address(name))
        return listener;
    close(listener);
    return -1;
}

static bool all_users_are_mapped(void)
{
    char map[64] = "";
    int fd = open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool whole = read(fd, map, sizeof(map) - 1) > 0 && strstr(map, " 4294967295\n");
    close(fd);
    return whole;
}

static bool is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    /* In a user namespace, every stranger looks like `nobody`. */
    if (peer.uid == UNMAPPED_UID && !all_users_are_mapped())
        return false;
    return peer.uid == 0 || peer.uid == geteuid();
}

static int accept_trusted(int listener)
{
    for (int i = 0; i < BACKLOG; i++) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        /* A full table of descriptors must not keep the thread spinning. */
        if (connection < 0 && errno != EAGAIN && errno != ECONNABORTED)
            poll(NULL, 0, RETRY_MS);
        if (connection < 0 || is_trusted(connection))
            return connection;
        close(connection);
    }
    return -1;
}

int channel_accept(int listener)
{
    for (;;) {
        struct pollfd wait = {listener, POLLIN, 0};
        if ((poll(&wait, 1, -1) > 0 && wait.revents != POLLIN) || !channel_is_ours(listener))
            return -1;
        int connection = accept_trusted(listener);
        if (connection >= 0) {
            connection_cookie = socket_cookie(connection);
            return connection;
        }
    }
}

bool channel_turn_away(int listener)
{
    if (!channel_is_ours(listener))
        return false;
    int connection = accept_trusted(listener);
    if (connection >= 0) {
        channel_refuse(connection, AGENT_PROBLEM_BUSY);
        close(connection);
    }
    return true;
}

int channel_receive_settings(int connection, struct agent_settings *settings)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){settings, sizeof(*settings)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    struct pollfd wait = {connection, POLLIN, 0};
    /* A collector that is short of CPU may take long, and one that has died hangs up. */
    while (poll(&wait, 1, -1) < 0 && errno == EINTR)
        continue;
    if (!channel_is_ours(connection))
        return -1;
    ssize_t size = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
    if (size <= 0 || control.header.cmsg_type != SCM_RIGHTS)
        return -1;
    int fd;
    memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    memset(settings->thread_patterns + AGENT_PATTERN_BYTES - 2, 0, 2);
    if (size == sizeof(*settings) && settings->max_depth <= AGENT_DEPTH_LIMIT)
        return fd;
    close(fd);
    return -1;
}

bool channel_receive_request(int connection)
{
    char request;
    return recv(connection, &request, 1, 0) > 0;
}

bool channel_closes_within(int connection, int timeout_ms)
{
    struct pollfd wait = {connection, POLLRDHUP, 0};
    return poll(&wait, 1, timeout_ms) > 0 || !channel_is_ours(connection);
}

bool channel_send(int connection, const struct agent_status *status)
{
    return send(connection, status, sizeof(*status), MSG_NOSIGNAL) > 0;
}

void channel_refuse(int connection, enum agent_problem problem)
{
    struct agent_status status = {.progress = AGENT_PROGRESS_REFUSED, .problems = 1U << problem};
    channel_send(connection, &status);
}
