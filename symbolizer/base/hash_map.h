/* A hash map from fixed-size keys to fixed-size values.
 *
 *     struct hash_map counts = HASH_MAP_OF(uint32_t, uint64_t);
 *     *(uint64_t *)hash_map_put(&counts, &id, NULL) += 1;
 *
 * Keys are compared as bytes, so a key must have no padding. A pointer to a value holds until the
 * next put or remove. */
#pragma once

#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_map {
    uint32_t key_size;
    uint32_t value_size;
    size_t count;
    size_t capacity;
    uint8_t *slots;
};

#define HASH_MAP_OF(key_type, value_type) \
    ((struct hash_map){.key_size = sizeof(key_type), .value_size = sizeof(value_type)})

uint64_t hash_bytes(const void *bytes, size_t size);

/* The value of `key`, or NULL. */
void *hash_map_find(const struct hash_map *map, const void *key);
/* The value of `key`, zeroed if it is new. `added` may be NULL. */
void *hash_map_put(struct hash_map *map, const void *key, bool *added)
    __attribute__((returns_nonnull));
/* Starts to load the key's slot, so that the cache misses of several look-ups can overlap. */
void hash_map_prefetch(const struct hash_map *map, const void *key);
bool hash_map_remove(struct hash_map *map, const void *key);

/* For a map of uint32_t indexes into `vector`: the one under `key`. A new key gets the index of
 * `item`, which is pushed. */
#define hash_map_intern(map, vector, key, item)             \
    ({                                                      \
        bool added_;                                        \
        uint32_t *index_ = hash_map_put(map, key, &added_); \
        if (added_) {                                       \
            *index_ = (uint32_t)(vector)->count;            \
            vector_push(vector, item);                      \
        }                                                   \
        *index_;                                            \
    })

/* Visits the values in no order: start with `*position` at 0, and go on until NULL. `key` may be
 * NULL. The map must not change meanwhile. */
void *hash_map_next(const struct hash_map *map, size_t *position, const void **key);

/* Releases the memory and leaves an empty, usable map. */
void hash_map_free(struct hash_map *map);
