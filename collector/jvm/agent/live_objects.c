#include "collector/jvm/agent/live_objects.h"

#include "symbolizer/base/memory.h"

/* Twice as much may gather before the next sweep. */
enum { LIMIT_BYTES = 16 << 20, FIRST_SWEEP_BYTES = 1 << 20, MOST_HALVINGS = 32 };

static struct agent_event_record *head_of(const struct buffer *record)
{
    return (struct agent_event_record *)record->items;
}

/* The hash is a random number that stays with its sample. */
static bool is_kept(const struct live_objects *objects, const struct agent_ring *ring,
                    const struct agent_event_record *head)
{
    return objects->halvings < MOST_HALVINGS && agent_ring_is_watching(ring, head->live_ticket) &&
           hash_bytes(head, sizeof(*head)) % (UINT64_C(1) << objects->halvings) == 0;
}

static void sweep(struct live_objects *objects, const struct agent_ring *ring)
{
    struct hash_map kept = LIVE_OBJECTS_EMPTY.records;
    size_t position = 0;
    const void *slot;
    for (struct buffer *held; (held = hash_map_next(&objects->records, &position, &slot));) {
        if (is_kept(objects, ring, head_of(held))) {
            *(struct buffer *)hash_map_put(&kept, slot, NULL) = *held;
        } else {
            objects->bytes -= held->count;
            buffer_free(held);
        }
    }
    hash_map_free(&objects->records);
    objects->records = kept;
    objects->swept_bytes = objects->bytes;
}

bool live_objects_add(struct live_objects *objects, const struct agent_ring *ring,
                      const struct buffer *record)
{
    if (record->count < sizeof(struct agent_event_record) || !head_of(record)->live_ticket)
        return false;
    if (objects->bytes > FIRST_SWEEP_BYTES + 2 * objects->swept_bytes) {
        sweep(objects, ring);
        for (; objects->bytes > LIMIT_BYTES; sweep(objects, ring))
            objects->halvings++;
    }
    /* The record of a slot's earlier object may come after that of its present one. */
    if (!is_kept(objects, ring, head_of(record)))
        return true;
    uint32_t slot = head_of(record)->live_ticket % AGENT_LIVE_SLOTS;
    struct buffer *held = hash_map_put(&objects->records, &slot, NULL);
    objects->bytes += record->count - held->count;
    buffer_free(held);
    *held =
        (struct buffer){memory_copy(record->items, record->count), record->count, record->count};
    return true;
}

void live_objects_keep_methods(const struct live_objects *objects, struct agent_methods *methods)
{
    size_t position = 0;
    for (const struct buffer *held; (held = hash_map_next(&objects->records, &position, NULL));) {
        struct cursor record = cursor_over(held->items, held->count);
        cursor_seek(&record, sizeof(struct agent_event_record));
        cursor_text(&record);
        cursor_text(&record);
        while (cursor_left(&record) >= sizeof(struct agent_frame)) {
            agent_methods_keep(methods, cursor_little_endian(&record, 8));
            cursor_little_endian(&record, 8);
        }
    }
}

void live_objects_free(struct live_objects *objects)
{
    size_t position = 0;
    for (struct buffer *held; (held = hash_map_next(&objects->records, &position, NULL));)
        buffer_free(held);
    hash_map_free(&objects->records);
    *objects = LIVE_OBJECTS_EMPTY;
}

/* Forcing a collection would pause the JVM, so alive means that an object has outlived one: those
 * allocated since the last are mostly garbage that nobody has looked at yet. */
struct live_verdict live_objects_release(struct live_objects *objects,
                                         const struct agent_ring *ring,
                                         void (*use)(void *context, const struct buffer *record),
                                         void *context)
{
    struct agent_census census = agent_ring_census(ring);
    sweep(objects, ring);
    struct live_verdict verdict = {.is_final = census.is_last,
                                   .lacks_collection = census.is_last && !census.collection_ns &&
                                                       objects->records.count};
    size_t position = 0;
    for (struct buffer *held; (held = hash_map_next(&objects->records, &position, NULL));) {
        struct agent_event_record *head = head_of(held);
        head->weight *= (census.thinning ?: 1) << objects->halvings;
        if (head->time_ns <= census.collection_ns || verdict.lacks_collection)
            use(context, held);
        else
            verdict.young_bytes += head->weight;
    }
    live_objects_free(objects);
    return verdict;
}
