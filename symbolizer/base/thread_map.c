#include "symbolizer/base/thread_map.h"

#include "symbolizer/base/units.h"

#include <string.h>

#define IDLE_NS (60 * NS_PER_SECOND)

enum { FEW_THREADS = 128, MOST_THREADS = 65536 };

struct entry {
    uint64_t put_ns;
    uint8_t value[];
};

struct thread_map thread_map_make(size_t value_size, void (*release)(void *value))
{
    return (struct thread_map){
        .entries = {.key_size = sizeof(uint32_t), .value_size = sizeof(struct entry) + value_size},
        .release = release,
    };
}

static void drop_before(struct thread_map *map, uint64_t time_ns)
{
    struct hash_map old = map->entries;
    map->entries = (struct hash_map){.key_size = old.key_size, .value_size = old.value_size};
    size_t position = 0;
    const void *tid;
    for (struct entry *entry; (entry = hash_map_next(&old, &position, &tid));) {
        if (entry->put_ns >= time_ns)
            memcpy(hash_map_put(&map->entries, tid, NULL), entry, old.value_size);
        else if (map->release)
            map->release(entry->value);
    }
    hash_map_free(&old);
    map->kept_count = map->entries.count;
}

void thread_map_free(struct thread_map *map)
{
    drop_before(map, UINT64_MAX);
}

void *thread_map_find(const struct thread_map *map, uint32_t tid)
{
    struct entry *entry = hash_map_find(&map->entries, &tid);
    return entry ? entry->value : NULL;
}

void *thread_map_put(struct thread_map *map, uint32_t tid, uint64_t now_ns)
{
    struct entry *entry = hash_map_find(&map->entries, &tid);
    if (!entry) {
        if (map->entries.count >= MOST_THREADS)
            thread_map_free(map);
        else if (map->entries.count >= 2 * map->kept_count + FEW_THREADS)
            drop_before(map, now_ns > IDLE_NS ? now_ns - IDLE_NS : 0);
        entry = hash_map_put(&map->entries, &tid, NULL);
    }
    entry->put_ns = now_ns;
    return entry->value;
}
