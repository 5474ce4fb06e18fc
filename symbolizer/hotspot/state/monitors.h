/* HotSpot's ObjectMonitor, which an object gets once a thread has to wait for its lock. */
#pragma once

#include "symbolizer/hotspot/walk/threads.h"

uint64_t monitors_object(struct objects *objects, uint64_t monitor);
/* The id of the java.lang.Thread that holds it, or 0 if there is none or it cannot be told. `*hint`
 * is the caller's to keep between calls. */
uint64_t monitors_owner_id(struct threads *threads, uint64_t monitor, size_t *hint);
/* Whether a monitor has its object by a handle. */
bool monitors_have_handles(const struct jvm *jvm);
