/* A process's cgroup. Release the results with free(). */
#pragma once

#include <sys/types.h>

/* From /proc/PID, open as `proc_fd`. Empty if unknown. Inside a cgroup namespace it is the name
 * that the host has for it, if the host's hierarchy of version 2 is mounted. */
char *cgroup_name_read(int proc_fd);
char *cgroup_name_of(pid_t pid);
/* From the text of /proc/PID/cgroup: a path that names a container, or else one that is not the
 * root. Among equals, that of version 2. */
char *cgroup_name_parse(const char *text);

/* `name` as it is outside the cgroup namespace whose top is `top`. */
char *cgroup_name_outside(const char *top, const char *name);
