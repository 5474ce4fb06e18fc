/* The sampled objects that an agent has reported as survivors of a collection, and not as dead. */
#pragma once

#include "jvmagent/protocol.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/hash_map.h"

struct live_objects {
    struct hash_map records;
    size_t bytes;
    /* The latest. */
    struct agent_census_record census;
};
#define LIVE_OBJECTS_EMPTY ((struct live_objects){.records = HASH_MAP_OF(uint64_t, struct buffer)})

/* Takes an AGENT_RECORD_SURVIVOR, AGENT_RECORD_DEATH or AGENT_RECORD_CENSUS. */
void live_objects_take(struct live_objects *objects, enum agent_record_kind kind,
                       struct cursor record);
/* Hands each object to `use`, unless that is NULL, as an AGENT_RECORD_ALLOCATION, and forgets it.
 */
void live_objects_release(struct live_objects *objects,
                          void (*use)(void *context, const struct buffer *record), void *context);
