/* Reads any supported file into a profile. The format and the compression are told by content. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/profile/profile.h"

/* Merges the file at `path`, or standard input for `-`, into `profile`. A cut or damaged file gives
 * what is whole and adds to `profile->warnings`. */
int input_read(const char *path, struct profile *profile, struct error *error);
