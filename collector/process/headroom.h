/* How much more a JVM's process may take before some limit denies it. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdint.h>
#include <sys/types.h>

enum headroom_resource {
    HEADROOM_THREADS,
    HEADROOM_MEMORY,
    HEADROOM_ADDRESS_SPACE,
    HEADROOM_MAPPINGS,
    HEADROOM_DESCRIPTORS,
};

/* 0 if the process can take `wanted` more (threads, bytes, bytes, mappings, descriptors). Else a
 * negative errno, and a reason that reads well after "the agent is not loaded: ". That is -ENOSPC
 * and the tightest limit with its figures, or another code and what could not be read, which counts
 * as not enough. If `left` is not NULL it gets a lower bound of what is free.
 *
 * HEADROOM_THREADS may start a child process for a moment. In a container, a version 2 memory
 * limit above the highest mounted cgroup cannot be seen, and is not counted. */
int headroom_check(pid_t pid, enum headroom_resource resource, uint64_t wanted, uint64_t *left,
                   struct error *error);
/* The same, with the folder `proc_path` in place of /proc. */
int headroom_check_in(const char *proc_path, pid_t pid, enum headroom_resource resource,
                      uint64_t wanted, uint64_t *left, struct error *error);
