/* The reading side of the memory shared with an agent, whose content is untrusted. */
#pragma once

#include "jvmagent/protocol.h"
#include "symbolizer/base/buffer.h"

#include <stdbool.h>

/* Over any AGENT_RING_OFFSET + `capacity` bytes, aligned to 8. `capacity` is a power of two. */
struct agent_ring {
    struct agent_shared *shared;
    uint64_t capacity;
    uint64_t read_bytes;
    struct agent_lost reported[AGENT_LOSS_COUNT];
};

/* Appends a ring of `settings->ring_bytes` to the file, and sets `settings->memory_offset`. Returns
 * 0 or a negative errno. */
int agent_ring_create(int fd, struct agent_settings *settings, struct agent_ring *ring);
/* For a ring that was created, or is all zeros. */
void agent_ring_unmap(struct agent_ring *ring);

/* Replaces `payload` with a copy of the next record, which the writer cannot change any more.
 * Returns the record's kind, 0 if none is ready, or -EBADMSG if the ring is damaged. */
int agent_ring_read(struct agent_ring *ring, struct buffer *payload);
/* What has found no room since the last call. */
struct agent_lost agent_ring_take_loss(struct agent_ring *ring, enum agent_loss loss);
/* Whether the live table still has the object with that `live_ticket`. */
bool agent_ring_is_watching(const struct agent_ring *ring, uint64_t ticket);
struct agent_census agent_ring_census(const struct agent_ring *ring);
