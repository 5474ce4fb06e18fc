/* Tells when a process has ended, and how, as far as that is possible without BPF. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct exit_watch {
    pid_t pid;
    /* -1 before Linux 5.3. */
    int pid_fd;
};

struct exit_watch exit_watch_open(pid_t pid);
void exit_watch_close(struct exit_watch *watch);

/* Whether all its threads have ended, reaped or not. */
bool exit_watch_is_gone(const struct exit_watch *watch);
/* Of a process that is gone: its status, as `wait` gives it. A child of ours is left unreaped.
 * Before Linux 6.15 it fails once the process's parent has reaped it. */
bool exit_watch_status(const struct exit_watch *watch, int *status);
