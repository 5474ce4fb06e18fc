/* The writing side of the shared memory. Any thread may write, from a signal handler too. */
#pragma once

#include "jvmagent/protocol.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

extern struct agent_shared *ring_shared;

void ring_start(void *memory, uint64_t ring_bytes);

struct ring_part {
    const void *bytes;
    size_t size;
};

/* Text with its NUL. NULL counts as empty. */
static inline struct ring_part ring_text(const char *text)
{
    return text ? (struct ring_part){text, strlen(text) + 1} : (struct ring_part){"", 1};
}

/* Writes the parts as one record, or returns false at once if there is no room. Stacks and events
 * leave the last quarter to names and code, without which later ones would be of no use. */
bool ring_write(enum agent_record_kind kind, const struct ring_part *parts, size_t part_count);
#define RING_WRITE(kind, ...)                                 \
    ring_write(kind, (const struct ring_part[]){__VA_ARGS__}, \
               sizeof((const struct ring_part[]){__VA_ARGS__}) / sizeof(struct ring_part))

/* One sample in this many should be taken: 1 until the ring is half full, and from there doubling
 * in steps. So the room that is left lasts thousands of times longer, while the collector is held
 * up. */
uint32_t ring_thinning(void);

void ring_count_loss(enum agent_loss loss, uint64_t weight);

/* Waits until it is half empty: for a second at most, and not again for a collector that has read
 * no more. */
void ring_wait_for_room(void);
