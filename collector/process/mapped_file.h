/* Opens the very file that a process mapped, whatever its path names by now. */
#pragma once

#include "collector/process/opening_files.h"
#include "collector/procfs/maps.h"

/* `proc_fd` is /proc/PID and `root_fd` the process's root; either may be -1 or stale. `path` is the
 * mapping's, without ` (deleted)`. `mapped_unix_ns` is when it was mapped, or 0 if it is known to
 * be mapped still. Returns a descriptor, or else a shortage (see file_is_shortage), -ETIMEDOUT (see
 * opening_files_open) or -ENOENT. */
int mapped_file_open(struct opening_files *opening, int proc_fd, int root_fd,
                     const struct file_mapping *mapping, const char *path, uint64_t mapped_unix_ns);
