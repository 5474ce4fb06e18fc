/* The state and the stack of a virtual thread that has no carrier, from the heap. */
#pragma once

#include "symbolizer/hotspot/thread_state.h"
#include "symbolizer/hotspot/walk/stack_chunks.h"

/* As hotspot_read_virtual_thread. `walk->stack` may be NULL. */
enum virtual_place unmounted_threads_read(struct objects *objects, uint64_t object,
                                          struct hotspot_thread_state *state,
                                          const struct chunk_walk *walk);
