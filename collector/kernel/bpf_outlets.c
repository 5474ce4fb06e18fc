#include "collector/kernel/bpf_outlets.h"

#include "collector/kernel/bpf_loader.h"
#include "collector/kernel/bpf_records.h"
#include "collector/kernel/kernel_facts.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/param.h>

/* A thread that is preempted while it writes a record hides all later ones. The other rings'
 * records pile up while they wait for those, so the wait is limited. */
#define LONGEST_BLOCKAGE_NS (500 * NS_PER_MS)

/* A drain leaves a ring after half its size, within these bounds. So a flood cannot keep it for
 * ever, and the copies follow the memory budget as the ring's size does. */
enum { SMALLEST_DRAIN_BYTES = 4 << 20, LARGEST_DRAIN_BYTES = 32 << 20 };

struct ring {
    struct ring_buffer *buffer;
    int fd;
    int64_t clock_offset_ns;
    /* The records up to this time on our clock have been read. */
    uint64_t reached_ns;
    /* An unfinished record comes first, and has not or has been waited for long enough. */
    bool is_awaited;
    bool is_blocked;
    observation_list *out;
    bpf_chunks chunks;
    size_t drained_bytes;
    size_t most_drained_bytes;
};

struct bpf_outlets {
    const struct sampler_bpf *skeleton;
    struct ring rings[SAMPLER_OUTLET_COUNT];
    uint64_t seen_loss_serial;
    /* How much of `loss_totals` has been passed on. */
    struct sampler_loss reported[SAMPLER_MAX_EVENTS];
};

static int take_record(void *context, void *record, size_t size)
{
    struct ring *ring = context;
    const struct sampler_header *header = record;
    uint64_t time_ns = header->time_ns + (uint64_t)ring->clock_offset_ns;
    /* A knock has no time, and the offset can be negative. */
    if (header->kind != SAMPLER_KNOCK && time_ns > ring->reached_ns)
        ring->reached_ns = time_ns;
    struct observation *observation = bpf_records_parse(record, &ring->chunks);
    if (observation)
        vector_push(ring->out, observation);
    ring->drained_bytes += size;
    return ring->drained_bytes > ring->most_drained_bytes ? -EAGAIN : 0;
}

int bpf_outlets_open(const struct sampler_bpf *skeleton, struct bpf_outlets **out,
                     struct error *error)
{
    struct bpf_outlets *outlets = memory_zeroed(1, sizeof(*outlets));
    int64_t clock_offset_ns = kernel_clock_offset_ns();
    outlets->skeleton = skeleton;
    for (enum sampler_outlet outlet = 0; outlet < SAMPLER_OUTLET_COUNT; outlet++) {
        struct ring *ring = &outlets->rings[outlet];
        ring->fd = bpf_map__fd(bpf_loader_ring(skeleton, outlet));
        ring->clock_offset_ns = clock_offset_ns;
        ring->most_drained_bytes =
            MIN(MAX(skeleton->rodata->settings.ring_bytes[outlet] / 2, SMALLEST_DRAIN_BYTES),
                LARGEST_DRAIN_BYTES);
        ring->reached_ns = clock_monotonic_ns();
        ring->buffer = ring_buffer__new(ring->fd, take_record, ring, NULL);
        if (!ring->buffer) {
            int result = error_set(error, -errno, "its ring cannot be mapped: %m");
            bpf_outlets_free(outlets);
            return result;
        }
    }
    *out = outlets;
    return 0;
}

void bpf_outlets_free(struct bpf_outlets *outlets)
{
    for (size_t i = 0; outlets && i < ARRAY_COUNT(outlets->rings); i++) {
        ring_buffer__free(outlets->rings[i].buffer);
        bpf_records_free_chunks(&outlets->rings[i].chunks);
    }
    free(outlets);
}

/* Unfinished records count. */
static bool has_records(const struct ring *ring)
{
    return poll(&(struct pollfd){ring->fd, POLLIN, 0}, 1, 0) > 0;
}

/* Returns as bpf_outlets_drain() does. While another ring is awaited, the copies cannot be passed
 * on, so all drains together count as one. */
static uint64_t drain_ring(struct ring *ring, bool is_any_awaited, observation_list *out)
{
    if (!is_any_awaited || ring->is_awaited)
        ring->drained_bytes = 0;
    else if (ring->drained_bytes > ring->most_drained_bytes)
        return ring->reached_ns;
    uint64_t now_ns = clock_monotonic_ns();
    ring->out = out;
    ring_buffer__consume(ring->buffer);
    bool has_more = has_records(ring);
    ring->is_blocked =
        has_more && !ring->drained_bytes && now_ns > ring->reached_ns + LONGEST_BLOCKAGE_NS;
    ring->is_awaited = has_more && !ring->drained_bytes && !ring->is_blocked;
    if (has_more && !ring->is_blocked)
        return ring->reached_ns;
    ring->reached_ns = now_ns;
    return UINT64_MAX;
}

static void add_loss(struct bpf_outlets *outlets, const struct sampler_loss_key *key,
                     const struct sampler_loss *loss, observation_list *out)
{
    if (key->event & SAMPLER_LOST_GONE) {
        struct sampler_header gone = {.kind = SAMPLER_WALL_GONE,
                                      .event = key->event & ~SAMPLER_LOST_GONE,
                                      .image.pid = key->pid,
                                      .tid = key->tid,
                                      .tick = loss->weight};
        vector_push(out, bpf_records_parse(&gone, NULL));
        return;
    }
    if (!loss->count)
        return;
    outlets->reported[key->event].count += loss->count;
    outlets->reported[key->event].weight += loss->weight;
    struct observation *observation = observation_new_loss(0, key->pid, key->tid, key->event,
                                                           loss->count, loss->weight, "ring full");
    memcpy(observation->name, loss->name, sizeof(observation->name));
    vector_push(out, observation);
}

/* Returns false if entries may be left. */
static bool drain_loss_map(struct bpf_outlets *outlets, const struct bpf_map *map,
                           observation_list *out)
{
    struct sampler_loss_key key;
    struct sampler_loss loss;
    for (uint32_t taken = 0; bpf_map_get_next_key(bpf_map__fd(map), NULL, &key) == 0; taken++) {
        if (taken > bpf_map__max_entries(map))
            return false;
        if (bpf_map_lookup_and_delete_elem(bpf_map__fd(map), &key, &loss) == 0)
            add_loss(outlets, &key, &loss, out);
    }
    return true;
}

static uint64_t excess(uint64_t total, uint64_t part)
{
    return total > part ? total - part : 0;
}

/* A program adds to its map before the totals. So what the totals held before the maps were
 * emptied, and no map gave, will never come from one: it is reported without a thread. */
static bool drain_losses(struct bpf_outlets *outlets, observation_list *out)
{
    struct sampler_loss totals[SAMPLER_MAX_EVENTS];
    for (size_t event = 0; event < SAMPLER_MAX_EVENTS; event++) {
        const struct sampler_loss *total = &outlets->skeleton->bss->loss_totals[event];
        totals[event].count = __atomic_load_n(&total->count, __ATOMIC_ACQUIRE);
        totals[event].weight = __atomic_load_n(&total->weight, __ATOMIC_ACQUIRE);
    }
    bool emptied = true;
    for (enum sampler_outlet outlet = 0; outlet < SAMPLER_OUTLET_COUNT; outlet++)
        emptied &= drain_loss_map(outlets, bpf_loader_losses(outlets->skeleton, outlet), out);
    for (uint32_t event = 0; emptied && event < SAMPLER_MAX_EVENTS; event++) {
        const struct sampler_loss *reported = &outlets->reported[event];
        struct sampler_loss rest = {.count = excess(totals[event].count, reported->count),
                                    .weight = excess(totals[event].weight, reported->weight)};
        add_loss(outlets, &(struct sampler_loss_key){.event = event}, &rest, out);
    }
    return emptied;
}

uint64_t bpf_outlets_drain(struct bpf_outlets *outlets, observation_list *out)
{
    uint64_t least_ns = UINT64_MAX;
    bool is_any_awaited = false;
    for (size_t i = 0; i < ARRAY_COUNT(outlets->rings); i++)
        is_any_awaited |= outlets->rings[i].is_awaited;
    for (size_t i = 0; i < ARRAY_COUNT(outlets->rings); i++) {
        uint64_t reached_ns = drain_ring(&outlets->rings[i], is_any_awaited, out);
        least_ns = reached_ns < least_ns ? reached_ns : least_ns;
    }
    uint64_t serial = __atomic_load_n(&outlets->skeleton->bss->loss_serial, __ATOMIC_ACQUIRE);
    if (serial != outlets->seen_loss_serial && drain_losses(outlets, out))
        outlets->seen_loss_serial = serial;
    return least_ns;
}

bool bpf_outlets_take_news(struct bpf_outlets *outlets)
{
    return !outlets->skeleton->rodata->settings.tells_news ||
           __atomic_exchange_n(&outlets->skeleton->bss->bell.news, 0, __ATOMIC_SEQ_CST);
}

bool bpf_outlets_set_alarm(struct bpf_outlets *outlets, enum sampler_alarm alarm)
{
    volatile struct sampler_bell *bell = &outlets->skeleton->bss->bell;
    __atomic_store_n(&bell->alarm, alarm, __ATOMIC_SEQ_CST);
    /* What has come since the drain has found the alarm off. */
    return !__atomic_load_n(&bell->news, __ATOMIC_SEQ_CST) &&
           !(alarm == SAMPLER_ALARM_ON_ANY && has_records(&outlets->rings[SAMPLER_OUTLET_MAIN]));
}

bool bpf_outlets_are_blocked(const struct bpf_outlets *outlets)
{
    bool is_blocked = false;
    for (size_t i = 0; i < ARRAY_COUNT(outlets->rings); i++)
        is_blocked |= outlets->rings[i].is_blocked;
    return is_blocked;
}
