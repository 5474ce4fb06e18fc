/* Reads any supported file into a profile. The format and the compression are told by content. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/profile/profile.h"

/* Merges the file at `path`, or standard input for `-`, into `profile`. A cut or damaged file gives
 * what is whole and adds to `profile->warnings`. */
int input_read(const char *path, struct profile *profile, struct error *error);
/* The same for `size` bytes in memory, which messages call `name`. */
int input_read_memory(const char *name, const void *bytes, size_t size, struct profile *profile,
                      struct error *error);
