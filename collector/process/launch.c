#include "collector/process/launch.h"

#include "collector/user/invoking_user.h"
#include "symbolizer/base/file.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_NOT_RUN = 127, STATUS_SIGNALLED = 128 };

static int become_invoking_user(void)
{
    struct invoking_user user;
    if (!invoking_user_find(&user))
        return 0;
    const struct passwd *entry = getpwuid(user.uid);
    if (entry) {
        setenv("HOME", entry->pw_dir, 1);
        setenv("USER", entry->pw_name, 1);
        setenv("LOGNAME", entry->pw_name, 1);
    }
    return (entry ? initgroups(entry->pw_name, user.gid) : setgroups(1, &user.gid)) ||
           setgid(user.gid) || setuid(user.uid);
}

static _Noreturn void run_child(int socket_fd, char **argv)
{
    char go;
    if (read(socket_fd, &go, 1) == 1) {
        if (!become_invoking_user())
            execvp(argv[0], argv);
        int code = errno;
        file_write_all(socket_fd, &code, sizeof(code));
    }
    _exit(STATUS_NOT_RUN);
}

int launch_prepare(struct launch *launch, char **argv, void (*set_environment)(void *context),
                   void *context, struct error *error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return error_set(error, -errno, "cannot start %s: %m", argv[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(sockets[0]);
        set_environment(context);
        run_child(sockets[1], argv);
    }
    int result = pid < 0 ? error_set(error, -errno, "cannot start %s: %m", argv[0]) : 0;
    close(sockets[1]);
    if (result)
        close(sockets[0]);
    else
        *launch = (struct launch){pid, argv[0], sockets[0]};
    return result;
}

int launch_release(struct launch *launch, struct error *error)
{
    int code = 0;
    if (send(launch->socket_fd, "", 1, MSG_NOSIGNAL) != 1)
        code = errno;
    else
        (void)!TEMP_FAILURE_RETRY(read(launch->socket_fd, &code, sizeof(code)));
    file_close(&launch->socket_fd);
    /* A child that was killed as it waited, as by Ctrl-C, ends like any command. */
    if (!code || code == EPIPE)
        return 0;
    return error_set(error, -code, "cannot run %s: %s; %s", launch->program, strerror(code),
                     code == ENOENT ? "give its whole path, since sudo may have changed PATH"
                                    : "check its rights and format");
}

int launch_wait(struct launch *launch)
{
    int status = 0;
    file_close(&launch->socket_fd);
    if (waitpid(launch->pid, &status, 0) < 0 && errno == EINTR)
        return -EINTR;
    launch->pid = 0;
    return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
