/* Finds the files of a process's cgroup, in either version and wherever they are mounted. */
#pragma once

#include "symbolizer/base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Version 1 writes "no limit" on memory as the most pages that fit in 63 bits. */
#define CGROUP_LEAST_UNLIMITED (UINT64_C(1) << 62)

struct cgroup_folder {
    /* 1 or 2, or 0 if no cgroup can limit the process. */
    int version;
    /* Whether there are cgroups above the mount's top, as there are in a container. */
    bool has_hidden_ancestors;
    int mount_fd;
    /* Below the mount's top: empty, or `/a/b`. */
    char path[PATH_MAX];
};

/* The cgroup in which `controller` accounts for the process, under the mount that shows the most
 * of its ancestors; an empty `controller` asks for version 2. `proc_fd` is the folder /proc. Close
 * `folder` even after a failure. */
int cgroup_folder_open(int proc_fd, pid_t pid, const char *controller, struct cgroup_folder *folder,
                       struct error *error);
void cgroup_folder_close(struct cgroup_folder *folder);

/* Whether this process sees cgroups under the host's own names. */
bool cgroup_folder_is_first_namespace(int proc_fd);

/* Moves to the parent. Returns false at the mount's top. */
bool cgroup_folder_climb(struct cgroup_folder *folder);

/* A descriptor for the caller to close, or a negative errno. */
int cgroup_folder_descriptor(const struct cgroup_folder *folder);
