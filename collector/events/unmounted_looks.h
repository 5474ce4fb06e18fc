/* The waits of virtual threads that have no carrier, for `wall` and `lock`. The kernel sees nothing
 * of them, so at random times some are read from the heap. Each stands for the others that were not
 * chosen, and for the time since the last look. */
#pragma once

#include "collector/pipeline/sample_path.h"
#include "symbolizer/hotspot/thread_state.h"

struct unmounted_looks {
    struct image_stages *stages;
    uint32_t event;
    /* Only waits for locks count, with the lock's class as the leaf. Otherwise each thread counts
     * once for each of the event's intervals. */
    bool is_for_locks;

    /* Private. */
    uint64_t looked_ns;
    uint64_t due_ns;
    double owed_ticks;
    unsigned postponed_count;
    bool has_noted_untracked;
    bool has_noted_partial;
    struct hotspot_virtual_threads found;
    struct walked_stack walk;
    named_stack stack;
};

void unmounted_looks_free(struct unmounted_looks *looks);
/* As `look_due_ns` and `look` in `struct event_hooks`. */
uint64_t unmounted_looks_due_ns(const struct unmounted_looks *looks);
void unmounted_looks_take(struct unmounted_looks *looks);
