/* Finds the items of a vector by their content. A hash map would hold each key a second time; this
 * holds only a hash and an id, so it is for tables of millions. All zeros is an empty index.
 *
 *     uint32_t id = id_index_intern(&index, id_hash(point.x, point.y), points.count, at,
 *                                   points.items[at].x == point.x && points.items[at].y ==
 * point.y); if (id == points.count) vector_push(&points, point); */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ID_NONE UINT32_MAX

struct id_slot {
    uint32_t hash;
    /* One more than the id; 0 in a free slot. */
    uint32_t link;
};

/* Open addressing with linear probing. */
struct id_index {
    struct id_slot *slots;
    size_t count;
    size_t capacity;
};

/* Of two numbers. Nest it for more. */
static inline uint32_t id_hash(uint32_t first, uint32_t second)
{
    __uint128_t product =
        (__uint128_t)(((uint64_t)first << 32 | second) ^ 0x243f6a8885a308d3U) * 0x9e3779b97f4a7c15U;
    uint64_t folded = (uint64_t)product ^ (uint64_t)(product >> 64);
    return (uint32_t)(folded ^ folded >> 32);
}

void id_index_grow(struct id_index *index);
/* Leaves an empty index. */
void id_index_free(struct id_index *index);

/* Starts to load a slot, so that the cache misses of several look-ups can overlap. */
static inline void id_index_prefetch(const struct id_index *index, uint32_t hash)
{
    if (index->count)
        __builtin_prefetch(&index->slots[hash & (index->capacity - 1)]);
}

/* Private: the slot of the item, or the free one where it belongs. */
#define id_index_probe(index, wanted, id, is_equal)                          \
    ({                                                                       \
        struct id_slot *probed_;                                             \
        for (size_t at_ = (wanted);; at_++) {                                \
            probed_ = &(index)->slots[at_ & ((index)->capacity - 1)];        \
            __attribute__((unused)) uint32_t id = probed_->link - 1;         \
            if (!probed_->link || (probed_->hash == (wanted) && (is_equal))) \
                break;                                                       \
        }                                                                    \
        probed_;                                                             \
    })

/* The id with this hash for which `is_equal` holds, or ID_NONE. `is_equal` is an expression in the
 * variable `id`, which this declares. */
#define id_index_find(index, item_hash, id, is_equal)                                    \
    ({                                                                                   \
        uint32_t hash_ = (item_hash);                                                    \
        (index)->count ? id_index_probe(index, hash_, id, is_equal)->link - 1 : ID_NONE; \
    })

/* The same, but an item that is not there is entered as `new_id`. */
#define id_index_intern(index, item_hash, new_id, id, is_equal)             \
    ({                                                                      \
        if ((index)->count * 3 >= (index)->capacity * 2)                    \
            id_index_grow(index);                                           \
        uint32_t hash_ = (item_hash);                                       \
        struct id_slot *slot_ = id_index_probe(index, hash_, id, is_equal); \
        if (!slot_->link) {                                                 \
            *slot_ = (struct id_slot){hash_, (uint32_t)(new_id) + 1};       \
            (index)->count++;                                               \
        }                                                                   \
        slot_->link - 1;                                                    \
    })
