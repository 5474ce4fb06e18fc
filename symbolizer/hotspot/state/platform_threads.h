/* The state of a thread that has a system thread to itself. thread_state.h has the contracts. */
#pragma once

#include "symbolizer/hotspot/thread_state.h"
#include "symbolizer/hotspot/walk/threads.h"

void platform_threads_list(struct threads *threads, hotspot_platform_threads *list);
bool platform_threads_read(struct threads *threads, uint64_t thread,
                           struct hotspot_thread_state *state);
void platform_threads_copy(struct threads *threads, uint64_t thread, struct buffer *bytes,
                           struct snapshot *snapshot);
