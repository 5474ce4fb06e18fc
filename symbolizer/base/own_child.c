#include "symbolizer/base/own_child.h"

#include <signal.h>
#include <spawn.h>

int own_child_spawn(char *const *arguments, char *const *environment, int channel_fd, pid_t *pid)
{
    /* Ctrl-C and `systemctl stop` reach children too, when the last names are yet to be had. */
    sigset_t blocked;
    sigfillset(&blocked);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int code =
        posix_spawn_file_actions_adddup2(&actions, channel_fd, OWN_CHILD_CHANNEL_FD)
            ?: posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return -code;
}
