/* Follows the /tmp/perf-PID.map of a process that is no JVM, such as Node.js. Not thread-safe. */
#pragma once

#include "collector/process/image.h"

struct jit_names;

struct jit_names *jit_names_new(void);
void jit_names_free(struct jit_names *names);

/* The name of the code that was at `address` at `time_ns`, or NULL. It holds until the next call.
 */
const char *jit_names_find(struct jit_names *names, const struct image *image, uint64_t address,
                           uint64_t time_ns);
/* Whether the file has more names than are kept. */
bool jit_names_are_cut(const struct jit_names *names);
