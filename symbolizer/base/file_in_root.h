/* Files under a root that someone else controls, such as a container's. */
#pragma once

/* Opens the regular file at `path` for reading, as if `root_fd` were the root: no link and no `..`
 * leads out of it. Returns a descriptor or a negative errno. Before Linux 5.6, no link is followed
 * at all. */
int file_open_in_root(int root_fd, const char *path);
/* The same for a file of any kind, which is not opened: the descriptor is an O_PATH one. */
int file_find_in_root(int root_fd, const char *path);
