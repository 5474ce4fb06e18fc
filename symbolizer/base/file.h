/* Whole reads and writes on descriptors. Each returns 0 or a negative errno. */
#pragma once

#include "symbolizer/base/buffer.h"

int file_write_all(int fd, const void *bytes, size_t size);
/* Appends all that is left in `fd`. Returns -EFBIG beyond `limit_bytes`. */
int file_read_all(int fd, size_t limit_bytes, struct buffer *out);
/* The same for `path`, relative to `directory_fd` (or AT_FDCWD). */
int file_read_at(int directory_fd, const char *path, size_t limit_bytes, struct buffer *out);
/* Closes `*fd` unless it is negative, and sets it to -1. */
void file_close(int *fd);
