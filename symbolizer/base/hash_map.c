#include "symbolizer/base/hash_map.h"

#include "symbolizer/base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Open addressing with linear probing. A slot is
 *
 *     | key, padded to 8 | value, padded to 4 | tag | padding to 8 |
 *
 * where the tag is the key's hash with its top bit set, or 0 in a free slot. */

static size_t value_offset(const struct hash_map *map)
{
    return (map->key_size + 7U) & ~7U;
}

static size_t tag_offset(const struct hash_map *map)
{
    return value_offset(map) + ((map->value_size + 3U) & ~3U);
}

static size_t slot_size(const struct hash_map *map)
{
    return (tag_offset(map) + sizeof(uint32_t) + 7U) & ~(size_t)7;
}

static uint8_t *slot_at(const struct hash_map *map, size_t index)
{
    return map->slots + index * slot_size(map);
}

static uint32_t *tag_of(const struct hash_map *map, uint8_t *slot)
{
    return (uint32_t *)(slot + tag_offset(map));
}

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_inline(const uint8_t *bytes, size_t size)
{
    uint64_t hash = 0x243f6a8885a308d3U + size;
    uint64_t word;
    for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | bytes[size - 1];
    return mix(hash, word);
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    return hash_inline(bytes, size);
}

static inline uint32_t tag_for(const struct hash_map *map, const void *key)
{
    return (uint32_t)hash_inline(key, map->key_size) | 0x80000000U;
}

/* The index of the slot that holds `key`, or of the free one where it belongs. */
static inline size_t probe(const struct hash_map *map, const void *key, uint32_t tag)
{
    size_t mask = map->capacity - 1;
    for (size_t index = tag & mask;; index = (index + 1) & mask) {
        uint8_t *slot = slot_at(map, index);
        uint32_t found = *tag_of(map, slot);
        if (!found)
            return index;
        if (found == tag && (map->key_size == 8 ? memcmp(slot, key, 8) == 0
                                                : memcmp(slot, key, map->key_size) == 0))
            return index;
    }
}

static void grow(struct hash_map *map)
{
    struct hash_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = memory_zeroed(map->capacity, slot_size(map));
    for (size_t index = 0; index < old.capacity; index++) {
        uint8_t *slot = slot_at(&old, index);
        uint32_t tag = *tag_of(&old, slot);
        if (tag)
            memcpy(slot_at(map, probe(map, slot, tag)), slot, slot_size(map));
    }
    free(old.slots);
}

void *hash_map_find(const struct hash_map *map, const void *key)
{
    if (!map->count)
        return NULL;
    uint8_t *slot = slot_at(map, probe(map, key, tag_for(map, key)));
    return *tag_of(map, slot) ? slot + value_offset(map) : NULL;
}

void *hash_map_put(struct hash_map *map, const void *key, bool *added)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    uint32_t tag = tag_for(map, key);
    uint8_t *slot = slot_at(map, probe(map, key, tag));
    bool is_new = !*tag_of(map, slot);
    if (is_new) {
        memcpy(slot, key, map->key_size);
        *tag_of(map, slot) = tag;
        map->count++;
    }
    if (added)
        *added = is_new;
    return slot + value_offset(map);
}

bool hash_map_remove(struct hash_map *map, const void *key)
{
    if (!map->count)
        return false;
    size_t hole = probe(map, key, tag_for(map, key));
    if (!*tag_of(map, slot_at(map, hole)))
        return false;

    /* Move back each follower that would become unreachable behind the hole. */
    size_t mask = map->capacity - 1;
    for (size_t index = (hole + 1) & mask;; index = (index + 1) & mask) {
        uint32_t tag = *tag_of(map, slot_at(map, index));
        if (!tag)
            break;
        if (((index - tag) & mask) >= ((index - hole) & mask)) {
            memcpy(slot_at(map, hole), slot_at(map, index), slot_size(map));
            hole = index;
        }
    }
    memset(slot_at(map, hole), 0, slot_size(map));
    map->count--;
    return true;
}

void *hash_map_next(const struct hash_map *map, size_t *position, const void **key)
{
    while (*position < map->capacity) {
        uint8_t *slot = slot_at(map, (*position)++);
        if (*tag_of(map, slot)) {
            if (key)
                *key = slot;
            return slot + value_offset(map);
        }
    }
    return NULL;
}

void hash_map_free(struct hash_map *map)
{
    free(map->slots);
    map->slots = NULL;
    map->count = map->capacity = 0;
}
