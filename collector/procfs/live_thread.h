/* Once a process's first thread has ended, as by pthread_exit, /proc/PID shows no memory, mappings,
 * files or namespaces, and a wrong cgroup. /proc/TID of any other thread still does. */
#pragma once

#include <sys/types.h>

/* The process's oldest thread that has not ended, or `pid` if there is none. */
pid_t live_thread_of(pid_t pid);
/* The same, where `proc_fd` is /proc. */
pid_t live_thread_in(int proc_fd, pid_t pid);

/* Opens that thread's /proc/TID/`name`, with O_CLOEXEC. Returns a negative errno on failure. */
int live_thread_open(pid_t pid, const char *name, int flags);
