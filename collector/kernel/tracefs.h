/* The kernel's tracepoints. Where tracefs is not mounted, root gets a mount that no one else sees.
 */
#pragma once

#include "symbolizer/base/error.h"

#include <stdint.h>

/* The id of `group:name`. */
int tracefs_find(const char *tracepoint, uint64_t *id, struct error *error);

/* Visits each tracepoint, in alphabetical order. */
int tracefs_list(void (*visit)(void *context, const char *tracepoint), void *context,
                 struct error *error);
