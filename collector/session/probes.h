/* The breakpoints that `uprobe:` events and `exceptions` keep in one image while it is recorded. */
#pragma once

#include "collector/process/image.h"
#include "collector/session/shared.h"

struct probes;

bool probes_are_wanted(const event_list *events);

/* Sets them as the image maps their libraries. */
struct probes *probes_new(struct session_shared *shared, struct image *image);
void probes_free(struct probes *probes);

/* Whether LIB of `uprobe:LIB:FUNCTION` names the file: by its path, its name, or its name without
 * `lib` or from `.so` on. */
bool probes_library_matches(const char *library, const char *path);
