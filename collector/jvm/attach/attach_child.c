#include "collector/jvm/attach/attach_child.h"

#include "symbolizer/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* The root's descriptor carries the JVM's mounts, so its mount namespace need not be entered. A
 * user who may not chroot has no privilege that a link could borrow. */
static int enter_root(int proc_fd)
{
    int fd = openat(proc_fd, "root", O_PATH | O_DIRECTORY);
    int result = fd >= 0 && fchdir(fd) == 0 && (chroot(".") == 0 || geteuid() != 0) ? 0 : -errno;
    file_close(&fd);
    return result;
}

static int become_user(uid_t uid, gid_t gid)
{
    if (geteuid() == 0)
        setgroups(0, NULL);
    if ((gid != getegid() && setresgid(gid, gid, gid) < 0) ||
        (uid != geteuid() && setresuid(uid, uid, uid) < 0))
        return -errno;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0 ? 0 : -errno;
}

int attach_child_enter(struct attach_child *child, struct error *error)
{
    /* This process holds a copy of the collector's memory, which is not for the JVM's user. */
    prctl(PR_SET_DUMPABLE, 0);
    const char *remedy =
        geteuid() ? "run as root" : "a container needs CAP_SETUID, CAP_SETGID and CAP_SYS_CHROOT";
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d", child->live_tid);
    int proc_fd = open(path, O_PATH | O_DIRECTORY);
    child->status_fd = openat(proc_fd, "status", O_RDONLY);
    child->folder_fd = openat(proc_fd, "cwd", O_PATH | O_DIRECTORY);
    int result = enter_root(proc_fd);
    file_close(&proc_fd);
    if (result == 0)
        result = become_user(child->status.uid, child->status.gid);
    prctl(PR_SET_DUMPABLE, 0);
    if (result < 0)
        return error_set(error, result, "cannot act as the JVM's user (%s); %s", strerror(-result),
                         remedy);
    return 0;
}

int attach_child_connect(const struct attach_child *child, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct ucred peer;
    socklen_t peer_size = sizeof(peer);
    int result = fd;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) < 0)
        result = -errno;
    /* Containers that share a /tmp may each have a JVM with the same pid. */
    else if (peer.pid != child->job.pid)
        result = -EADDRINUSE;
    if (result < 0)
        file_close(&fd);
    return result;
}
