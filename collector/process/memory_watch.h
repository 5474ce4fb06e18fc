/* Keeps, while a process lives, what tells later whether it was killed for lack of memory. Its
 * cgroup may be removed as soon as it has died. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct memory_watch {
    /* The least of its cgroup and those above it, or UINT64_MAX. */
    uint64_t limit_bytes;
    /* Private. A count is UINT64_MAX if it is unknown. */
    int cgroup_fd;
    const char *counter_file;
    uint64_t cgroup_kills;
    uint64_t host_kills;
};

enum memory_verdict {
    MEMORY_NO_KILL,
    /* Only the host's count of such kills can be read, and it has risen. */
    MEMORY_LIKELY_KILL,
    MEMORY_KILL,
};

struct memory_watch memory_watch_new(void);
void memory_watch_close(struct memory_watch *watch);

/* Call it now and then. It changes nothing once the process is dying. */
void memory_watch_refresh(struct memory_watch *watch, pid_t pid);
/* What has happened since the last refresh. */
enum memory_verdict memory_watch_verdict(const struct memory_watch *watch);
