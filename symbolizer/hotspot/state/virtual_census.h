/* Finding a JVM's virtual threads. HotSpot has no list of them, but the JDK keeps each in a set: of
 * its executor, of its StructuredTaskScope, or else of the root container. */
#pragma once

#include "symbolizer/hotspot/thread_state.h"
#include "symbolizer/hotspot/walk/threads.h"

/* thread_state.h has the contracts. */
bool virtual_census_has_any(struct threads *threads);
void virtual_census_take(struct threads *threads, size_t most_count,
                         struct hotspot_virtual_threads *found);
