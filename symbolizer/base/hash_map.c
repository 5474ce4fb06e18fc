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
#pragma GCC unroll 3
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

/* Compiles `function` once for each common size of key, which unrolls its loops. */
#define BY_KEY_SIZE(function, map, ...)                       \
    ((map)->key_size == 8    ? function(8, map, __VA_ARGS__)  \
     : (map)->key_size == 4  ? function(4, map, __VA_ARGS__)  \
     : (map)->key_size == 12 ? function(12, map, __VA_ARGS__) \
     : (map)->key_size == 24 ? function(24, map, __VA_ARGS__) \
                             : function((map)->key_size, map, __VA_ARGS__))
#define UNROLLED static inline __attribute__((always_inline))

UNROLLED uint32_t tag_for(size_t key_size, const void *key)
{
    return (uint32_t)hash_inline(key, key_size) | 0x80000000U;
}

/* The index of the slot that holds `key`, or of the free one where it belongs. */
UNROLLED size_t probe(size_t key_size, const struct hash_map *map, const void *key, uint32_t tag)
{
    size_t mask = map->capacity - 1;
    for (size_t index = tag & mask;; index = (index + 1) & mask) {
        uint8_t *slot = slot_at(map, index);
        uint32_t found = *tag_of(map, slot);
        if (!found || (found == tag && memcmp(slot, key, key_size) == 0))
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
        if (!tag)
            continue;
        size_t place = tag & (map->capacity - 1);
        while (*tag_of(map, slot_at(map, place)))
            place = (place + 1) & (map->capacity - 1);
        memcpy(slot_at(map, place), slot, slot_size(map));
    }
    free(old.slots);
}

UNROLLED void *find(size_t key_size, const struct hash_map *map, const void *key)
{
    uint8_t *slot = slot_at(map, probe(key_size, map, key, tag_for(key_size, key)));
    return *tag_of(map, slot) ? slot + value_offset(map) : NULL;
}

void *hash_map_find(const struct hash_map *map, const void *key)
{
    return map->count ? BY_KEY_SIZE(find, map, key) : NULL;
}

UNROLLED void *put(size_t key_size, struct hash_map *map, const void *key, bool *added)
{
    uint32_t tag = tag_for(key_size, key);
    uint8_t *slot = slot_at(map, probe(key_size, map, key, tag));
    bool is_new = !*tag_of(map, slot);
    if (is_new) {
        memcpy(slot, key, key_size);
        *tag_of(map, slot) = tag;
        map->count++;
    }
    if (added)
        *added = is_new;
    return slot + value_offset(map);
}

void *hash_map_put(struct hash_map *map, const void *key, bool *added)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    return BY_KEY_SIZE(put, map, key, added);
}

UNROLLED void prefetch(size_t key_size, const struct hash_map *map, const void *key)
{
    uint8_t *slot = slot_at(map, tag_for(key_size, key) & (map->capacity - 1));
    __builtin_prefetch(slot);
    __builtin_prefetch(tag_of(map, slot));
}

void hash_map_prefetch(const struct hash_map *map, const void *key)
{
    if (map->count)
        BY_KEY_SIZE(prefetch, map, key);
}

bool hash_map_remove(struct hash_map *map, const void *key)
{
    if (!map->count)
        return false;
    size_t hole = probe(map->key_size, map, key, tag_for(map->key_size, key));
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
