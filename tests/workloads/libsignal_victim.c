/* The native side of SignalVictim. */
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))
#define HEAD(type, name, ...) \
    JNIEXPORT type Java_SignalVictim_##name(JNIEnv *jni UNUSED, jclass class UNUSED, ##__VA_ARGS__)
#define NATIVE(...)    \
    HEAD(__VA_ARGS__); \
    HEAD(__VA_ARGS__)

static atomic_long signal_count;

static int64_t cpu_us(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static void work(int rounds)
{
    for (volatile int i = 0; i < rounds; i++)
        continue;
}

/* Short waits, so that many samples fall on the way into one. */
NATIVE(jlong, waits)
{
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    const struct timespec moment = {.tv_nsec = 1000};
    struct epoll_event event;
    jlong interrupted = 0;
    for (int64_t end_us = cpu_us() + 300000, round = 0; cpu_us() < end_us; round++) {
        work(5000);
        interrupted += poll(NULL, 0, round % 100 == 0) < 0 && errno == EINTR;
        interrupted += epoll_wait(epoll_fd, &event, 1, round % 100 == 0) < 0 && errno == EINTR;
        interrupted += round % 4 == 0 && nanosleep(&moment, NULL) < 0 && errno == EINTR;
    }
    close(epoll_fd);
    return interrupted;
}

/* A signal that arrives during fork makes it start again. */
NATIVE(jlong, forks)
{
    size_t size = (size_t)1 << 30;
    static char *memory;
    if (!memory)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -1;
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += 4096)
        memory[offset] = 1;
    int64_t least_us = INT64_MAX;
    for (int i = 0; i < 5 && least_us >= 0; i++) {
        int64_t start_us = cpu_us();
        pid_t child = fork();
        if (child == 0)
            _exit(raise(SIGURG));
        int64_t took_us = cpu_us() - start_us;
        int status = -1;
        waitpid(child, &status, 0);
        least_us = status ? -1 : took_us < least_us ? took_us : least_us;
    }
    return least_us;
}

NATIVE(void, exec)
{
    work(20000000);
    execl("/bin/sh", "sh", "-c",
          "trap 'echo signalled' URG; "
          "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; echo result 0; read line",
          NULL);
}

static void count_signal(int number)
{
    (void)number;
    signal_count++;
}

NATIVE(void, own, jint number)
{
    sigaction(number, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART},
              NULL);
}

static struct sigaction chained;

static void pass_on(int number, siginfo_t *details, void *context)
{
    chained.sa_sigaction(number, details, context);
    signal_count++;
}

NATIVE(void, chain, jint number)
{
    sigaction(number, NULL, &chained);
    sigaction(number,
              &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
}

NATIVE(jlong, counted)
{
    return signal_count;
}

NATIVE(void, startTimer)
{
    const struct timeval period = {.tv_usec = 10000};
    setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);
}

static bool is_agents(int fd, bool first_alone)
{
    char path[32], target[64] = "";
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof(target) - 1) > 0 &&
           strstr(target, first_alone ? "memfd:asprof-agent" : "memfd:asprof-");
}

/* A socket with a message. */
static int open_readable_socket(int *peer)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
        return -1;
    *peer = pair[1];
    return write(*peer, "!", 1) == 1 ? pair[0] : -1;
}

static struct usurped {
    int fd;
    int peer;
} usurped[8];
static size_t usurped_count;

NATIVE(jlong, usurp, jboolean first_alone)
{
    for (int fd = 0; fd < 256 && usurped_count < 8; fd++) {
        struct usurped *next = &usurped[usurped_count];
        if (is_agents(fd, first_alone)) {
            next->fd = dup2(open_readable_socket(&next->peer), fd);
            usurped_count++;
        }
    }
    return (jlong)usurped_count;
}

/* A lock of an open file counts as another's even in the process that holds it. */
NATIVE(jlong, usurpWithLock)
{
    int locked = open("locked", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fcntl(locked, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}))
        return -1;
    jlong count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += is_agents(fd, true) && dup2(locked, fd) == fd;
    return count;
}

NATIVE(jlong, untouched)
{
    jlong count = 0;
    for (size_t i = 0; i < usurped_count; i++) {
        struct pollfd ends[] = {{usurped[i].fd, POLLIN, 0}, {usurped[i].peer, POLLIN, 0}};
        count += poll(ends, 2, 0) == 1 && ends[0].revents == POLLIN;
    }
    return count;
}
