/* The Java threads that are blocked on a monitor or parked at this moment. hotspot.h has the
 * contracts. */
#pragma once

#include "symbolizer/hotspot/walk/threads.h"

bool waits_list(struct threads *threads, hotspot_waits *waits);
bool waits_copy_stack(struct threads *threads, const struct hotspot_wait *wait,
                      struct buffer *bytes, struct snapshot *snapshot);
