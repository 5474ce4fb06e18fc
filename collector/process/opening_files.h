/* The mapped files that workers are opening now. If one open hangs, as on a dead network mount, the
 * other processes that map that file go on without it. Any thread may use this. */
#pragma once

#include <sys/stat.h>

struct opening_files;

struct opening_files *opening_files_new(void);
void opening_files_free(struct opening_files *files);

/* Opens the file of the O_PATH descriptor `path_fd` for reading. Returns a descriptor or a negative
 * errno: -ETIMEDOUT, within half a second, if another thread hangs in opening the same file.
 * `files` may be NULL. */
int opening_files_open(struct opening_files *files, int path_fd, const struct statx *status);
