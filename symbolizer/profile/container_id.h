/* The id that Docker, containerd, CRI-O and Podman put into the path of a container's cgroup. */
#pragma once

#include "symbolizer/profile/profile.h"

/* The innermost one, where containers are nested. It is not terminated, and empty if there is none.
 */
const char *container_id_find(const char *path, const char *end);

/* Its first 12 digits, which a profile keeps and reports show. Release the result with free(). */
char *container_id_short(const char *cgroup);
/* All 64 digits, unless the profile lacks the process's cgroup. Release the result with free(). */
char *container_id_whole(const struct profile *profile, const struct profile_process *process);
