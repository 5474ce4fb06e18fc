#include "jvmagent/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { BACKLOG = 128, RETRY_MS = 100, UNMAPPED_UID = 65534 };

/* An application may close the descriptors that it does not know, and open its own in their place.
 * So each socket is checked before it is used, by a number that the kernel never gives twice. */
static struct own_socket {
    int fd;
    uint64_t cookie;
} listener = {.fd = -1}, connection = {.fd = -1}, next_connection = {.fd = -1};
/* An application that has closed the connection is taken to have closed this too. */
static int wake_fd = -1;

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

static struct own_socket identify(int fd)
{
    struct own_socket found = {.fd = fd};
    socklen_t size = sizeof(found.cookie);
    if (fd >= 0)
        getsockopt(fd, SOL_SOCKET, SO_COOKIE, &found.cookie, &size);
    return found;
}

static bool is_ours(struct own_socket own)
{
    return own.fd >= 0 && identify(own.fd).cookie == own.cookie;
}

static void hang_up(struct own_socket *own)
{
    if (is_ours(*own))
        close(own->fd);
    own->fd = -1;
}

bool channel_listen(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *name = address.sun_path + 1;
    int length =
        snprintf(name, AGENT_ADDRESS_BYTES, AGENT_ADDRESS_PREFIX "%016" PRIx64, random_number());
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    listener = identify(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    return listener.fd >= 0 && bind(listener.fd, (struct sockaddr *)&address, size) == 0 &&
           listen(listener.fd, BACKLOG) == 0 && show_address(name);
}

void channel_stop_listening(void)
{
    hang_up(&listener);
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

static bool is_trusted(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    /* In a user namespace, every stranger looks like `nobody`. */
    if (peer.uid == UNMAPPED_UID && !all_users_are_mapped())
        return false;
    return peer.uid == 0 || peer.uid == geteuid();
}

/* Sets `next_connection`, if a caller who may be served is waiting. */
static void accept_trusted(void)
{
    if (!is_ours(listener))
        listener.fd = -1;
    for (int i = 0; i < BACKLOG && listener.fd >= 0; i++) {
        int fd = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        /* A full table of descriptors must not keep the thread spinning. */
        if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
            poll(NULL, 0, RETRY_MS);
        if (fd < 0 || is_trusted(fd)) {
            next_connection = identify(fd);
            return;
        }
        close(fd);
    }
}

bool channel_accept(void)
{
    if (wake_fd >= 0 && is_ours(connection))
        close(wake_fd);
    wake_fd = -1;
    hang_up(&connection);
    while (!is_ours(next_connection)) {
        struct pollfd wait = {listener.fd, POLLIN, 0};
        if (listener.fd < 0 || (poll(&wait, 1, -1) > 0 && wait.revents != POLLIN))
            return false;
        accept_trusted();
    }
    connection = next_connection;
    next_connection.fd = -1;
    return true;
}

int channel_receive_settings(struct agent_settings *settings)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){settings, sizeof(*settings)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    struct pollfd wait = {connection.fd, POLLIN, 0};
    /* A collector that is short of CPU may take long, and one that has died hangs up. */
    while (poll(&wait, 1, -1) < 0 && errno == EINTR)
        continue;
    if (!is_ours(connection))
        return -1;
    ssize_t size = recvmsg(connection.fd, &message, MSG_CMSG_CLOEXEC);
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

static bool send_status(struct own_socket own, const struct agent_status *status)
{
    return is_ours(own) && send(own.fd, status, sizeof(*status), MSG_NOSIGNAL) > 0;
}

static void refuse(struct own_socket own, enum agent_problem problem)
{
    struct agent_status status = {.progress = AGENT_PROGRESS_REFUSED, .problems = 1U << problem};
    send_status(own, &status);
}

bool channel_send(const struct agent_status *status)
{
    return send_status(connection, status);
}

void channel_refuse(enum agent_problem problem)
{
    refuse(connection, problem);
}

bool channel_closes_within(int timeout_ms)
{
    struct pollfd wait = {connection.fd, POLLRDHUP, 0};
    return poll(&wait, 1, timeout_ms) > 0 || !is_ours(connection);
}

enum channel_news channel_wait(int timeout_ms, bool yields)
{
    struct pollfd waits[] = {
        {connection.fd, POLLIN, 0}, {listener.fd, POLLIN, 0}, {wake_fd, POLLIN, 0}};
    poll(waits, 3, timeout_ms);
    if (!is_ours(connection))
        return CHANNEL_CLOSED;
    char request;
    if (waits[0].revents)
        return recv(connection.fd, &request, 1, 0) > 0 ? CHANNEL_LAST_EVENTS_WANTED
                                                       : CHANNEL_CLOSED;
    if (waits[1].revents)
        accept_trusted();
    if (next_connection.fd >= 0 && yields) {
        refuse(connection, AGENT_PROBLEM_YIELDED);
        return CHANNEL_CLOSED;
    }
    refuse(next_connection, AGENT_PROBLEM_BUSY);
    hang_up(&next_connection);
    eventfd_t wakes;
    if (waits[2].revents)
        eventfd_read(wake_fd, &wakes);
    return CHANNEL_QUIET;
}

bool channel_allow_waking(void)
{
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wake_fd >= 0;
}

void channel_wake(void)
{
    if (is_ours(connection))
        eventfd_write(wake_fd, 1);
}
