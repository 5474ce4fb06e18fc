/* What makes a process a JVM. */
#pragma once

#include "symbolizer/base/text.h"

#include <string.h>

/* Whether a path from a process's mappings, with or without ` (deleted)`, is libjvm. */
static inline bool jvm_is_library(const char *path)
{
    const char *name = text_base_name(path);
    return strcmp(name, "libjvm.so") == 0 || strcmp(name, "libjvm.so (deleted)") == 0;
}
