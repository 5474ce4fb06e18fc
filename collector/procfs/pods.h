/* The Kubernetes pods of this node, without its API. The kubelet names a link in
 * /var/log/containers after each container, and the container's id is part of its cgroup's name. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdbool.h>

/* Whether this is a node, and its containers can be read. */
bool pods_are_listed(void);

/* The name, as in pod_name.h, of the container that holds `cgroup`; or NULL. Release with free().
 */
char *pods_name_of(const char *cgroup);

/* The cgroup folder of the one running pod that `pattern` matches. Release it with free(). */
int pods_find_folder(const char *pattern, char **folder, struct error *error);
