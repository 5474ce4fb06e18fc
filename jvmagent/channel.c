#include "jvmagent/channel.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct agent_control *channel;

/* An application may close the descriptors that it does not know, and open its own in their place.
 * So the first is only asked about locks, and the second is checked around its mapping. */
static int control_fd;
static int memory_fd;
static struct stat memory_identity;

static uint32_t session;
static uint32_t bell_heard;

/* Memory that could shrink would let a collector's faults end the JVM with SIGBUS. Old glibc has no
 * functions memfd_create and fstat. */
static int make_file(const char *name)
{
    int lowest = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* A JVM that was started without standard streams still writes to their numbers. */
    int fd = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(lowest);
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0)
        return fd;
    close(fd);
    return -1;
}

/* The child of a fork does not inherit it. */
static void *map_file(int fd, uint64_t offset, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTFORK);
    return memory;
}

bool channel_open(void)
{
    control_fd = make_file(AGENT_CONTROL_NAME);
    memory_fd = make_file(AGENT_MEMORY_NAME);
    const struct agent_control initial = {.memory_fd = memory_fd};
    const struct flock alive = {.l_type = F_WRLCK, .l_start = AGENT_LOCK_ALIVE, .l_len = 1};
    /* Writing beyond this limit would bring SIGXFSZ. */
    struct rlimit file_size;
    bool is_made = syscall(SYS_fstat, memory_fd, &memory_identity) == 0 &&
                   getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
                   file_size.rlim_cur >= sizeof(initial) &&
                   fcntl(control_fd, F_SETLK, &alive) == 0 &&
                   write(control_fd, &initial, sizeof(initial)) == sizeof(initial);
    channel = is_made ? map_file(control_fd, 0, sizeof(*channel)) : NULL;
    return channel;
}

void channel_close(void)
{
    close(control_fd);
    close(memory_fd);
}

/* Returns at once if the bell has rung since the last call. */
static void await_bell(const struct timespec *timeout)
{
    syscall(SYS_futex, &channel->bell, FUTEX_WAIT, bell_heard, timeout, NULL, 0);
    bell_heard = channel->bell;
}

void channel_wake(void)
{
    channel->bell++;
    syscall(SYS_futex, &channel->bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void channel_accept(struct agent_settings *settings)
{
    for (uint32_t last = session;;) {
        uint32_t asked = channel->asked;
        *settings = channel->settings;
        atomic_thread_fence(memory_order_acquire);
        /* Otherwise the next collector has begun to write its own settings. */
        session = asked == channel->asked ? asked : 0;
        if (session && session != last)
            break;
        await_bell(NULL);
    }
    memset(settings->thread_patterns + AGENT_PATTERN_BYTES - 2, 0, 2);
    channel->status = (struct agent_status){0};
    channel->served = session;
}

static bool has_memory(uint64_t end)
{
    struct stat now;
    return syscall(SYS_fstat, memory_fd, &now) == 0 && now.st_dev == memory_identity.st_dev &&
           now.st_ino == memory_identity.st_ino && end <= (uint64_t)now.st_size;
}

void *channel_map(const struct agent_settings *settings)
{
    uint64_t size = AGENT_RING_OFFSET + settings->ring_bytes, end = settings->memory_offset + size;
    bool is_sound = settings->max_depth <= AGENT_DEPTH_LIMIT && settings->ring_bytes >= 4096 &&
                    !(settings->ring_bytes & (settings->ring_bytes - 1)) && has_memory(end);
    void *memory = is_sound ? map_file(memory_fd, settings->memory_offset, size) : NULL;
    if (!memory || has_memory(end))
        return memory;
    munmap(memory, size);
    return NULL;
}

void channel_unmap(void *memory, const struct agent_settings *settings)
{
    madvise(memory, AGENT_RING_OFFSET + settings->ring_bytes, MADV_REMOVE);
    munmap(memory, AGENT_RING_OFFSET + settings->ring_bytes);
}

bool channel_wait(int timeout_ms)
{
    if (timeout_ms && channel->asked == session)
        await_bell(&(struct timespec){.tv_nsec = timeout_ms * 1000000L});
    struct flock lock = {.l_type = F_RDLCK, .l_start = AGENT_LOCK_SESSIONS + session, .l_len = 1};
    /* An application's file under that number may be locked too, but hardly in just this byte. */
    return channel->asked == session && fcntl(control_fd, F_GETLK, &lock) == 0 &&
           lock.l_type != F_UNLCK && lock.l_start == AGENT_LOCK_SESSIONS + session;
}
