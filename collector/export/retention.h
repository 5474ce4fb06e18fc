/* `--keep`: bounds the disk space of a run of recordings. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdint.h>

/* Deletes the oldest recordings whose names fit `pattern`, as `-f` takes it, until the rest fit in
 * `limit_bytes`. Links, and files that are no recordings, are neither counted nor deleted.
 *
 * `current` is the file being written. It stays, and counts as at least as large as the latest
 * finished one, so one call at the start of each period is enough. Call it with the rights that the
 * files were made with. Returns the first failure, after deleting what it could. */
int retention_apply(const char *pattern, const char *current, uint64_t limit_bytes,
                    struct error *error);
