/* The folder that holds the libraries for JVMs that `record` starts.
 *
 * A command's children can outlive the recording with the library's path in their environment. So
 * the folder stays, and it is not under /tmp, where anyone could put a library in its place. */
#pragma once

#include "symbolizer/base/error.h"

/* Makes it, unless it is there. `*folder` is for the caller to free, whatever the result. */
int launch_folder_prepare(char **folder, struct error *error);
