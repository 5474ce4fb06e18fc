#include "collector/jvm/live_objects.h"

#include "symbolizer/base/memory.h"

/* Well above what the agent keeps. */
enum { TOTAL_LIMIT_BYTES = 64 << 20 };

static void forget(struct live_objects *objects, uint64_t id)
{
    struct buffer *held = hash_map_find(&objects->records, &id);
    if (!held)
        return;
    objects->bytes -= held->count;
    buffer_free(held);
    hash_map_remove(&objects->records, &id);
}

void live_objects_take(struct live_objects *objects, enum agent_record_kind kind,
                       struct cursor record)
{
    if (kind == AGENT_RECORD_CENSUS) {
        if (record.size == sizeof(objects->census))
            memcpy(&objects->census, record.start, record.size);
        return;
    }
    uint64_t id = cursor_little_endian(&record, 8);
    forget(objects, id);
    size_t size = cursor_left(&record);
    if (kind != AGENT_RECORD_SURVIVOR || size < sizeof(struct agent_event_record) ||
        objects->bytes > TOTAL_LIMIT_BYTES)
        return;
    *(struct buffer *)hash_map_put(&objects->records, &id, NULL) =
        (struct buffer){memory_copy(record.start + record.offset, size), size, size};
    objects->bytes += size;
}

void live_objects_release(struct live_objects *objects,
                          void (*use)(void *context, const struct buffer *record), void *context)
{
    size_t position = 0;
    for (struct buffer *held; (held = hash_map_next(&objects->records, &position, NULL));) {
        ((struct agent_event_record *)held->items)->weight *= objects->census.thinning ?: 1;
        if (use)
            use(context, held);
        buffer_free(held);
    }
    hash_map_free(&objects->records);
    objects->bytes = 0;
}
