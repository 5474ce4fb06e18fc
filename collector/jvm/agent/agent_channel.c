#include "collector/jvm/agent/agent_channel.h"

#include "collector/procfs/live_thread.h"
#include "symbolizer/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { PATH_BYTES = 64 };

#define LINK_OF(name) "/memfd:" name " (deleted)"

static bool leads_to(int folder_fd, const char *path, const char *link)
{
    char text[PATH_BYTES] = "";
    return readlinkat(folder_fd, path, text, sizeof(text) - 1) > 0 && strcmp(text, link) == 0;
}

/* The JVM can put any file under that number at any moment. So it is pinned first, and opened only
 * if it is a memfd of that name. A touch of one that can shrink, or is of huge pages, may fail. */
static int open_memfd(int folder_fd, const char *number, const char *link)
{
    int pin_fd = openat(folder_fd, number, O_PATH | O_CLOEXEC);
    if (pin_fd < 0)
        return -errno;
    char path[PATH_BYTES];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", pin_fd);
    struct stat facts;
    struct statfs system;
    int fd = -ENOENT;
    if (leads_to(AT_FDCWD, path, link) && fstatfs(pin_fd, &system) == 0 &&
        system.f_type == TMPFS_MAGIC && fstat(pin_fd, &facts) == 0 && S_ISREG(facts.st_mode) &&
        (fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
        fd = -errno;
    close(pin_fd);
    int seals = fcntl(fd, F_GET_SEALS);
    if (fd < 0 || (seals > 0 && seals & F_SEAL_SHRINK))
        return fd;
    close(fd);
    return -ENOENT;
}

/* Where racing attaches have loaded several agents, all collectors choose the same. */
static int open_control(DIR *descriptors, struct agent_channel *channel)
{
    static const char link[] = LINK_OF(AGENT_CONTROL_NAME);
    const struct dirent *entry;
    while ((entry = readdir(descriptors)) && !leads_to(dirfd(descriptors), entry->d_name, link))
        continue;
    int fd = entry ? open_memfd(dirfd(descriptors), entry->d_name, link) : -ENOENT;
    if (fd < 0)
        return fd;
    void *page = MAP_FAILED;
    errno = ENOENT;
    if (lseek(fd, 0, SEEK_END) >= (off_t)sizeof(*channel->control))
        page = mmap(NULL, sizeof(*channel->control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        int result = -errno;
        close(fd);
        return result;
    }
    /* A child's copy of the mapping would keep the locks. */
    madvise(page, sizeof(*channel->control), MADV_DONTFORK);
    *channel = (struct agent_channel){page, fd, 0};
    return 0;
}

static bool set_lock(const struct agent_channel *channel, short type, uint64_t byte)
{
    struct flock lock = {.l_type = type, .l_start = (off_t)byte, .l_len = 1};
    return fcntl(channel->fd, F_OFD_SETLK, &lock) == 0;
}

static void ring_bell(const struct agent_channel *channel)
{
    channel->control->bell++;
    syscall(SYS_futex, &channel->control->bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static int make_ring(DIR *descriptors, const struct agent_channel *channel,
                     struct agent_settings *settings, struct agent_ring *ring)
{
    char number[PATH_BYTES];
    snprintf(number, sizeof(number), "%d", channel->control->memory_fd);
    int fd = open_memfd(dirfd(descriptors), number, LINK_OF(AGENT_MEMORY_NAME));
    int result = fd < 0 ? fd : agent_ring_create(fd, settings, ring);
    file_close(&fd);
    return result;
}

static int ask(DIR *descriptors, struct agent_settings *settings, struct agent_channel *channel,
               struct agent_ring *ring, struct error *reason)
{
    struct agent_control *control = channel->control;
    if (!set_lock(channel, F_WRLCK, AGENT_LOCK_TURN))
        return error_set(reason, -EBUSY, "the agent is serving another recording");
    channel->session = control->last_session + 1 ?: 1;
    control->last_session = channel->session;
    if (!set_lock(channel, F_WRLCK, AGENT_LOCK_SESSIONS + channel->session))
        return error_set(reason, -EBUSY, "the agent is serving another recording");
    /* A session that yields ends here, before its memory is emptied. */
    control->asked = 0;
    atomic_thread_fence(memory_order_seq_cst);
    int result = make_ring(descriptors, channel, settings, ring);
    if (result)
        return error_set(reason, result, "cannot make memory to share: %s", strerror(-result));
    control->settings = *settings;
    control->asked = channel->session;
    ring_bell(channel);
    return 0;
}

int agent_channel_open(pid_t pid, struct agent_settings *settings, bool yields,
                       struct agent_channel *channel, struct agent_ring *ring, struct error *reason)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof(path), "/proc/%d/fd", live_thread_of(pid));
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return error_set(reason, -errno, "the JVM's descriptors cannot be listed (%m)");
    int result = open_control(descriptors, channel);
    if (result)
        error_format(reason, "the JVM's agent does not answer (%s)",
                     result == -ENOENT ? "its descriptor has been closed" : strerror(-result));
    else
        result = ask(descriptors, settings, channel, ring, reason);
    closedir(descriptors);
    if (result)
        agent_channel_close(channel);
    else if (yields)
        set_lock(channel, F_UNLCK, AGENT_LOCK_TURN);
    return result;
}

void agent_channel_close(struct agent_channel *channel)
{
    if (!channel->control)
        return;
    set_lock(channel, F_UNLCK, AGENT_LOCK_SESSIONS + channel->session);
    ring_bell(channel);
    munmap(channel->control, sizeof(*channel->control));
    close(channel->fd);
    *channel = (struct agent_channel){0};
}

enum agent_channel_state agent_channel_read(const struct agent_channel *channel,
                                            struct agent_status *status)
{
    const struct agent_control *control = channel->control;
    bool is_served = control->served == channel->session;
    uint32_t progress = control->status.progress;
    *status = control->status;
    status->progress = progress;
    atomic_thread_fence(memory_order_acquire);
    return control->asked != channel->session ? AGENT_CHANNEL_YIELDED
           : is_served                        ? AGENT_CHANNEL_SERVED
                                              : AGENT_CHANNEL_ASKED;
}

bool agent_channel_is_alive(const struct agent_channel *channel)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = AGENT_LOCK_ALIVE, .l_len = 1};
    return fcntl(channel->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void agent_channel_ask_for_last_events(const struct agent_channel *channel)
{
    if (!channel->control)
        return;
    channel->control->finishing = channel->session;
    ring_bell(channel);
}
