#include "jvmagent/ring.h"

#include <poll.h>

enum { WORD_BYTES = 8, WAIT_LIMIT_MS = 1000, THINNING_STEPS = 16 };

struct agent_shared *ring_shared;
static uint8_t *ring;
static uint64_t capacity;
static _Atomic uint64_t reserved_bytes;
/* How far the collector had read when a wait for it was last in vain. */
static _Atomic uint64_t stalled_at;

void ring_start(void *memory, uint64_t ring_bytes)
{
    ring_shared = memory;
    ring = (uint8_t *)memory + AGENT_RING_OFFSET;
    capacity = ring_bytes;
    reserved_bytes = 0;
    stalled_at = UINT64_MAX;
}

static uint64_t read_bytes(void)
{
    return __atomic_load_n(&ring_shared->read_bytes, __ATOMIC_ACQUIRE);
}

static bool reserve(uint64_t size, uint64_t limit, uint64_t *position)
{
    for (;;) {
        uint64_t read = read_bytes();
        *position = reserved_bytes;
        if (size > limit || *position - read > limit - size)
            return false;
        if (atomic_compare_exchange_weak(&reserved_bytes, position, *position + size))
            return true;
    }
}

static void copy_in(uint64_t position, const struct ring_part *part)
{
    size_t offset = position & (capacity - 1);
    size_t first = part->size < capacity - offset ? part->size : capacity - offset;
    if (first)
        memcpy(ring + offset, part->bytes, first);
    if (first < part->size)
        memcpy(ring, (const uint8_t *)part->bytes + first, part->size - first);
}

bool ring_write(enum agent_record_kind kind, const struct ring_part *parts, size_t part_count)
{
    bool is_sample = kind == AGENT_RECORD_STACK || kind == AGENT_RECORD_ALLOCATION ||
                     kind == AGENT_RECORD_MONITOR;
    uint64_t size = 0;
    for (size_t i = 0; i < part_count; i++)
        size += parts[i].size;
    uint64_t padded = (size + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES;
    uint64_t start;
    if (!reserve(WORD_BYTES + padded, is_sample ? capacity / 4 * 3 : capacity, &start))
        return false;
    uint64_t position = start + WORD_BYTES;
    for (size_t i = 0; i < part_count; position += parts[i++].size)
        copy_in(position, &parts[i]);
    __atomic_store_n((uint64_t *)(ring + (start & (capacity - 1))), (uint64_t)kind << 32 | size,
                     __ATOMIC_RELEASE);
    return true;
}

uint32_t ring_thinning(void)
{
    uint64_t read = read_bytes();
    uint64_t used = reserved_bytes - read;
    if (used <= capacity / 2)
        return 1;
    uint64_t step = 1 + (used - capacity / 2) / (capacity / 4 / THINNING_STEPS);
    return 1U << (step < THINNING_STEPS ? step : THINNING_STEPS);
}

void ring_count_loss(enum agent_loss loss, uint64_t weight)
{
    __atomic_fetch_add(&ring_shared->lost[loss].weight, weight, __ATOMIC_RELAXED);
    __atomic_fetch_add(&ring_shared->lost[loss].count, 1, __ATOMIC_RELEASE);
}

void ring_wait_for_room(void)
{
    for (int waited_ms = 0; ring_thinning() > 1 && read_bytes() != stalled_at; waited_ms++) {
        if (waited_ms >= WAIT_LIMIT_MS)
            stalled_at = read_bytes();
        poll(NULL, 0, 1);
    }
}
