/* Whole reads and writes on descriptors. Each returns 0 or a negative errno. */
#pragma once

#include "symbolizer/base/buffer.h"

#include <stdbool.h>

int file_write_all(int fd, const void *bytes, size_t size);
/* Appends all that is left in `fd`. Returns -EFBIG beyond `limit_bytes`. */
int file_read_all(int fd, size_t limit_bytes, struct buffer *out);
/* The same for `path`, relative to `directory_fd` (or AT_FDCWD). */
int file_read_at(int directory_fd, const char *path, size_t limit_bytes, struct buffer *out);
/* Closes `*fd` unless it is negative, and sets it to -1. */
void file_close(int *fd);

/* Whether a negative errno means that we are out of descriptors or memory, which may pass. */
bool file_is_shortage(int code);
/* `out of descriptors` or `out of memory`. */
const char *file_shortage_name(int code);
/* Whether `fd` may stay open for long. The last few descriptors that the limit allows are for files
 * that are closed again at once, and for the output. */
bool file_may_keep(int fd);
