/* HotSpot's attach protocol. On SIGQUIT, a JVM that finds the file .attach_pidPID starts listening
 * on /tmp/.java_pidPID, where it takes one command for each connection. Paths here are relative to
 * the JVM's root. */
#include "collector/jvm/attach/attach_child.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STEP_MS = 2, NAME_BYTES = 96, JDK_8_SETTLE_MS = 20 };

static bool wait_step(const struct attach_child *child)
{
    struct pollfd exited = {child->job.pid_fd, POLLIN, 0};
    return poll(&exited, 1, STEP_MS) <= 0 && clock_monotonic_ns() < child->deadline_ns;
}

static bool is_cancelled(const struct attach_child *child)
{
    struct pollfd closed = {child->collector_fd, POLLRDHUP, 0};
    return poll(&closed, 1, 0) > 0;
}

static int connect_listener(const struct attach_child *child)
{
    char path[NAME_BYTES];
    snprintf(path, sizeof(path), "tmp/.java_pid%d", child->status.inner_pid);
    struct stat facts;
    if (lstat(path, &facts) < 0)
        return -errno;
    return S_ISSOCK(facts.st_mode) ? attach_child_connect(child, path) : -ENOTSOCK;
}

static bool is_absent(int result)
{
    return result == -ENOENT || result == -ECONNREFUSED || result == -EAGAIN;
}

static int await_listener(const struct attach_child *child)
{
    int fd;
    while (is_absent(fd = connect_listener(child))) {
        if (!wait_step(child))
            return -ETIMEDOUT;
    }
    return fd;
}

static int send_quit(const struct attach_child *child)
{
    /* The process may have become another program since it was checked. */
    char text[16384] = "";
    if (pread(child->status_fd, text, sizeof(text) - 1, 0) <= 0)
        return -ESRCH;
    struct proc_status status = proc_parse_status(text);
    if (!proc_catches(&status, SIGQUIT) || is_cancelled(child))
        return -ECANCELED;
    return syscall(SYS_tgkill, child->job.pid, child->job.signal_tid, SIGQUIT) < 0 ? -errno : 0;
}

/* A second SIGQUIT would make the JVM print its threads. So collectors take turns by locking the
 * trigger file, and write in it which process has had its signal. */
static int signal_once(const struct attach_child *child, int trigger_fd)
{
    while (flock(trigger_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (!wait_step(child))
            return -ETIMEDOUT;
    }
    /* JDK 8 removes a stale socket just after it begins to catch the signal. */
    poll(NULL, 0, JDK_8_SETTLE_MS);
    int fd = connect_listener(child);
    if (!is_absent(fd))
        return fd;
    /* The collector before may have given up, and removed the file. */
    struct stat facts;
    if (fstat(trigger_fd, &facts) < 0 || facts.st_nlink == 0)
        return -ESTALE;
    uint64_t signalled = 0;
    if (read(trigger_fd, &signalled, sizeof(signalled)) < 0 || signalled != child->start_ticks) {
        int result = send_quit(child);
        if (result < 0)
            return result;
        if (ftruncate(trigger_fd, 0) == 0 && lseek(trigger_fd, 0, SEEK_SET) == 0)
            file_write_all(trigger_fd, &child->start_ticks, sizeof(child->start_ticks));
    }
    return await_listener(child);
}

static int start_listener(const struct attach_child *child)
{
    char path[NAME_BYTES];
    snprintf(path, sizeof(path), "tmp/.attach_pid%d", child->status.inner_pid);
    int trigger_fd = open(path, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    struct stat facts;
    if (trigger_fd < 0 && errno == EEXIST && lstat(path, &facts) == 0 && S_ISREG(facts.st_mode) &&
        facts.st_nlink == 1 && facts.st_size <= (off_t)sizeof(child->start_ticks))
        trigger_fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
    if (trigger_fd < 0)
        return errno == ENOENT && access("tmp", F_OK) == 0 ? -ESTALE : -errno;
    /* The JVM ignores a file that is not its user's. */
    int fd = fstat(trigger_fd, &facts) == 0 && facts.st_uid == geteuid()
                 ? signal_once(child, trigger_fd)
                 : -EEXIST;
    /* A stuck JVM will see the signal later, and without the file would print its threads. */
    struct pollfd exited = {child->job.pid_fd, POLLIN, 0};
    if (fd != -ESTALE && (fd != -ETIMEDOUT || poll(&exited, 1, 0) > 0))
        unlink(path);
    close(trigger_fd);
    return fd;
}

static int explain_tmp(int code, struct error *error)
{
    return error_set(error, code, "cannot attach through the JVM's /tmp (%s); use -agentpath",
                     strerror(-code));
}

static int reach_listener(const struct attach_child *child, struct error *error)
{
    int fd = connect_listener(child);
    if (is_absent(fd) && child->job.signal_tid) {
        while ((fd = start_listener(child)) == -ESTALE && wait_step(child))
            continue;
    }
    if (fd == -ETIMEDOUT)
        return error_set(error, fd, "the attach timed out after %d s: the JVM is stuck or stopped",
                         ATTACH_DEADLINE_SECONDS);
    return fd < 0 ? explain_tmp(fd, error) : fd;
}

struct placed_library {
    int folder_fd;
    char name[NAME_BYTES];
    /* As the JVM finds it. */
    char path[2 * NAME_BYTES];
};

static bool place_in(const struct attach_child *child, int folder_fd, const char *name)
{
    struct statvfs mount;
    if (folder_fd < 0 || fstatvfs(folder_fd, &mount) < 0 || mount.f_flag & ST_NOEXEC)
        return false;
    size_t size;
    const char *library = attach_agent_library(&size);
    /* A file system without a size has no blocks. */
    if (child->job.task == ATTACH_TASK_REHEARSE)
        return faccessat(folder_fd, ".", W_OK, 0) == 0 &&
               (!mount.f_blocks || mount.f_bavail * mount.f_frsize >= size);
    int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IXUSR);
    if (fd < 0)
        return false;
    bool written = file_write_all(fd, library, size) == 0;
    if (close(fd) == 0 && written)
        return true;
    unlinkat(folder_fd, name, 0);
    return false;
}

static bool place_library(const struct attach_child *child, struct placed_library *placed)
{
    /* The last stands for the JVM's working folder. */
    static const char *const folders[] = {"/tmp", "/dev/shm", "/var/tmp", "/run", "/dev", "."};
    uint64_t random = clock_monotonic_ns();
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
        random ^= (uint64_t)getpid();
    snprintf(placed->name, sizeof(placed->name), "libasprof-agent-%016" PRIx64 ".so", random);
    for (size_t i = 0; i < ARRAY_COUNT(folders); i++) {
        placed->folder_fd = folders[i][0] == '/'
                                ? open(folders[i] + 1, O_PATH | O_DIRECTORY | O_NOFOLLOW)
                                : dup(child->folder_fd);
        if (place_in(child, placed->folder_fd, placed->name)) {
            snprintf(placed->path, sizeof(placed->path), "%s/%s", folders[i], placed->name);
            return true;
        }
        file_close(&placed->folder_fd);
    }
    return false;
}

static int command_load(const struct attach_child *child, int fd, const char *path,
                        struct error *error)
{
    /* The protocol's version, the command, the library, whether that is a path, and no options. */
    char command[4 * NAME_BYTES];
    int size = snprintf(command, sizeof(command), "1%cload%c%s%ctrue%c%c", 0, 0, path, 0, 0, 0);
    if (send(fd, command, (size_t)size, MSG_NOSIGNAL) != size)
        return error_set(error, -errno, "the JVM's attach listener hung up");
    char answer[400] = "";
    for (size_t length = 0; length < sizeof(answer) - 1;) {
        ssize_t got = read(fd, answer + length, sizeof(answer) - 1 - length);
        if (got > 0)
            length += (size_t)got;
        else if (got == 0 || errno != EAGAIN)
            break;
        else if (!wait_step(child))
            return error_set(error, -ETIMEDOUT,
                             "the attach timed out after %d s: the JVM is stuck or stopped",
                             ATTACH_DEADLINE_SECONDS);
    }
    for (char *end; (end = strchr(answer, '\n'));)
        *end = end[1] ? ' ' : '\0';
    return error_set(error, 0, "%s", answer);
}

/* The library is placed first, so that no listener is started in vain. */
int attach_child_load(const struct attach_child *child, struct error *error)
{
    if (child->job.signal_tid && access("tmp", W_OK) != 0)
        return explain_tmp(-errno, error);
    struct placed_library placed;
    if (!place_library(child, &placed))
        return error_set(error, -EROFS,
                         "the JVM's /tmp, /dev/shm, /var/tmp and working folder are all noexec, "
                         "read-only or full; use -agentpath");
    int result = 0;
    if (child->job.task == ATTACH_TASK_LOAD) {
        int fd = reach_listener(child, error);
        result = fd < 0                ? fd
                 : is_cancelled(child) ? -ECANCELED
                                       : command_load(child, fd, placed.path, error);
        file_close(&fd);
        unlinkat(placed.folder_fd, placed.name, 0);
    }
    close(placed.folder_fd);
    return result;
}
