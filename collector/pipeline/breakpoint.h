/* Whether a uprobe's breakpoint is really in a process. The kernel accepts a probe on code that it
 * will not write to, and then reports neither an error nor a hit. */
#pragma once

#include "collector/process/image.h"

/* Why calls of the code at `address` go unseen, to follow the function's name. NULL if they do not,
 * or if there is no telling, as when the library was unloaded. */
const char *breakpoint_fault(struct image *image, uint64_t address);
