#include "collector/jvm/agent/agent_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { WORD_BYTES = 8 };

int agent_ring_create(int fd, struct agent_settings *settings, struct agent_ring *ring)
{
    size_t size = AGENT_RING_OFFSET + settings->ring_bytes;
    off_t end = lseek(fd, 0, SEEK_END);
    if (end < 0 || end > INT64_MAX / 2)
        return -EFBIG;
    off_t offset = roundup(end, getpagesize());
    /* What a collector left that was killed before the agent heard of it. */
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, offset);
    void *memory = MAP_FAILED;
    /* Allocated here, so that the pages count against the collector and not the target, and so that
     * a lack of them is an error now and not a SIGBUS later. */
    if (fallocate(fd, 0, offset, (off_t)size) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, offset);
    if (memory == MAP_FAILED)
        return -errno;
    madvise(memory, size, MADV_DONTFORK);
    *ring = (struct agent_ring){.shared = memory, .capacity = settings->ring_bytes};
    settings->memory_offset = (uint64_t)offset;
    return 0;
}

void agent_ring_unmap(struct agent_ring *ring)
{
    if (ring->shared)
        munmap(ring->shared, AGENT_RING_OFFSET + ring->capacity);
    ring->shared = NULL;
}

static void move_out(struct buffer *payload, uint8_t *bytes, size_t size)
{
    buffer_add(payload, bytes, size);
    memset(bytes, 0, size);
}

int agent_ring_read(struct agent_ring *ring, struct buffer *payload)
{
    uint8_t *bytes = (uint8_t *)ring->shared + AGENT_RING_OFFSET;
    uint64_t *header = (uint64_t *)(bytes + (ring->read_bytes & (ring->capacity - 1)));
    uint64_t word = __atomic_load_n(header, __ATOMIC_ACQUIRE);
    if (!word)
        return 0;
    uint64_t kind = word >> 32;
    uint64_t size = (uint32_t)word;
    uint64_t padded = (size + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES;
    if (kind == 0 || kind >= AGENT_RECORD_KIND_COUNT || padded > ring->capacity - WORD_BYTES)
        return -EBADMSG;

    *header = 0;
    size_t offset = (ring->read_bytes + WORD_BYTES) & (ring->capacity - 1);
    size_t first = padded < ring->capacity - offset ? padded : ring->capacity - offset;
    payload->count = 0;
    move_out(payload, bytes + offset, first);
    move_out(payload, bytes, padded - first);
    payload->count = size;
    ring->read_bytes += WORD_BYTES + padded;
    __atomic_store_n(&ring->shared->read_bytes, ring->read_bytes, __ATOMIC_RELEASE);
    return (int)kind;
}

struct agent_lost agent_ring_take_loss(struct agent_ring *ring, enum agent_loss loss)
{
    struct agent_lost before = ring->reported[loss];
    struct agent_lost now = {__atomic_load_n(&ring->shared->lost[loss].count, __ATOMIC_ACQUIRE),
                             __atomic_load_n(&ring->shared->lost[loss].weight, __ATOMIC_RELAXED)};
    if (now.count <= before.count || now.weight < before.weight)
        return (struct agent_lost){0};
    ring->reported[loss] = now;
    return (struct agent_lost){now.count - before.count, now.weight - before.weight};
}

bool agent_ring_is_watching(const struct agent_ring *ring, uint64_t ticket)
{
    const uint8_t *tag = &ring->shared->live_tags[ticket % AGENT_LIVE_SLOTS];
    return __atomic_load_n(tag, __ATOMIC_RELAXED) == ticket / AGENT_LIVE_SLOTS;
}

struct agent_census agent_ring_census(const struct agent_ring *ring)
{
    struct agent_census census = ring->shared->census;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return census;
}
