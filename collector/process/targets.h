/* The processes that a recording is about. */
#pragma once

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/error.h"

#include <stdint.h>

enum target_kind {
    /* Every process that the collector's PID namespace can see. */
    TARGET_HOST,
    TARGET_PIDS,
    /* One started process and its descendants. */
    TARGET_COMMAND,
    TARGET_CGROUP,
};

struct targets {
    enum target_kind kind;
    pid_list pids;
    /* TARGET_CGROUP only. */
    int cgroup_fd;
    uint64_t cgroup_id;
    /* For version 1, one of its hierarchy's controllers, as the kernel's source names it. Else
     * NULL. */
    const char *cgroup_controller;
};

/* `path` is a cgroup's folder in either version, or a name as /proc/PID/cgroup shows it. */
int targets_set_cgroup(struct targets *targets, const char *path, struct error *error);
void targets_free(struct targets *targets);

/* Adds the targets that exist now; of a command, only its first process. */
void targets_list(const struct targets *targets, pid_list *pids);
/* Whether the targets are every process of the kernel, and not just those of a namespace. */
bool targets_are_whole_kernel(const struct targets *targets);

/* Fails if /proc belongs to another PID namespace, where pids would name other processes. */
int targets_check_proc(struct error *error);
