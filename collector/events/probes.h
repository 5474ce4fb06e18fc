/* The breakpoints that an event keeps on one function of one image while it is recorded. They are
 * set as the image maps the function's library. */
#pragma once

#include "collector/pipeline/event_kind.h"

struct probes;

/* `library`, which is copied, names a file by its path, its name, or its name without `lib` or from
 * `.so` on. `function` is as elf_module_find_functions() takes it, and must outlive the result. */
struct probes *probes_new(const struct image_stages *stages, uint32_t event, const char *library,
                          const char *function);

/* Node.js may copy its code to huge pages before it starts its threads. The kernel does not know a
 * breakpoint in the copy, and would end the process with SIGTRAP. */
bool probes_may_be_copied(const struct image *image, const struct mapping *mapping);

/* As in `struct event_hooks`, with a `struct probes` as the state. */
void probes_file_mapped(void *state, const struct mapping *mapping, int fd);
/* Tells of a probe that could not be set, now that other files of the same name have had their
 * chance, and of those that have stopped working. */
uint64_t probes_end_batch(void *state, uint64_t wall_ticks_done);
void probes_free(void *state, const struct image_end *end);

#define PROBES_HOOKS \
    .file_mapped = probes_file_mapped, .end_batch = probes_end_batch, .end = probes_free
