/* With --live: the allocation samples whose objects may still be there. The agent's live table
 * tells which are. */
#pragma once

#include "collector/jvm/agent/agent_methods.h"
#include "collector/jvm/agent/agent_ring.h"
#include "symbolizer/base/hash_map.h"

struct live_objects {
    /* From a slot of the live table to the AGENT_RECORD_ALLOCATION that last named it. */
    struct hash_map records;
    size_t bytes;
    size_t swept_bytes;
    /* One sample in 2 to this power is kept, once the live ones have outgrown their limit. */
    unsigned halvings;
};
#define LIVE_OBJECTS_EMPTY ((struct live_objects){.records = HASH_MAP_OF(uint32_t, struct buffer)})
void live_objects_free(struct live_objects *objects);

/* Takes an AGENT_RECORD_ALLOCATION. Returns false if it is of no watched object. */
bool live_objects_add(struct live_objects *objects, const struct agent_ring *ring,
                      const struct buffer *record);
/* Calls `agent_methods_keep` for every method of their stacks. */
void live_objects_keep_methods(const struct live_objects *objects, struct agent_methods *methods);

struct live_verdict {
    /* The agent looked at its objects at the very end. */
    bool is_final;
    /* No collection has run, so every object counts as a survivor. */
    bool lacks_collection;
    /* Allocated since the last collection, and so not yet known to be alive. */
    uint64_t young_bytes;
};
/* Hands the record of each object that has survived a collection to `use`, and forgets all. */
struct live_verdict live_objects_release(struct live_objects *objects,
                                         const struct agent_ring *ring,
                                         void (*use)(void *context, const struct buffer *record),
                                         void *context);
