#include "symbolizer/hotspot/layout/code_cache.h"

#include <sys/param.h>

enum { FREE_SEGMENT = 0xff, MAP_WINDOW_BYTES = 512, MAP_WINDOW_LIMIT = 512 };

static bool add_heap(struct code_cache *cache, uint64_t address)
{
    struct jvm *jvm = cache->jvm;
    uint64_t space = address + jvm_value(jvm, FIELD_CODE_HEAP_MEMORY);
    uint64_t map = address + jvm_value(jvm, FIELD_CODE_HEAP_MAP);
    struct code_heap heap = {
        .start = jvm_field(jvm, space, FIELD_SPACE_START),
        .end = jvm_field(jvm, space, FIELD_SPACE_END),
        .space = space,
        .segment_map = jvm_field(jvm, map, FIELD_SPACE_START),
        .segment_shift = jvm_field(jvm, address, FIELD_CODE_HEAP_SHIFT),
    };
    if (cache->heap_count == CODE_HEAP_LIMIT || !heap.start || heap.end <= heap.start ||
        heap.end - heap.start > UINT32_MAX || heap.segment_shift < 3 || heap.segment_shift > 12)
        return false;
    cache->heaps[cache->heap_count++] = heap;
    cache->reserved_bytes += heap.end - heap.start;
    return true;
}

bool code_cache_init(struct code_cache *cache, struct jvm *jvm)
{
    *cache = (struct code_cache){.jvm = jvm};
    if (jvm_has(jvm, FIELD_CODE_HEAP))
        return add_heap(cache, jvm_static(jvm, FIELD_CODE_HEAP));

    uint64_t list = jvm_static(jvm, FIELD_CODE_HEAPS);
    uint64_t count = jvm_field(jvm, list, FIELD_LIST_LENGTH);
    uint64_t items = jvm_field(jvm, list, FIELD_LIST_ITEMS);
    for (uint64_t i = 0; i < count; i++)
        if (!add_heap(cache, jvm_word(jvm, items + i * sizeof(uint64_t))))
            return false;
    return count > 0;
}

static const struct code_heap *heap_of(const struct code_cache *cache, uint64_t address)
{
    for (const struct code_heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count;
         heap++)
        if (address >= heap->start && address < heap->end)
            return heap;
    return NULL;
}

bool code_cache_contains(const struct code_cache *cache, uint64_t address)
{
    return heap_of(cache, address) != NULL;
}

/* The segment map has a byte for each segment: how far to go back towards its block's first. */
uint64_t code_cache_find_blob(const struct code_cache *cache, uint64_t address)
{
    const struct code_heap *heap = heap_of(cache, address);
    if (!heap)
        return 0;
    uint64_t segment = (address - heap->start) >> heap->segment_shift;
    for (size_t i = 0; i < MAP_WINDOW_LIMIT; i++) {
        uint8_t window[MAP_WINDOW_BYTES];
        uint64_t first = segment - MIN(segment, sizeof(window) - 1);
        if (!jvm_read(cache->jvm, heap->segment_map + first, window, segment - first + 1))
            return 0;
        while (segment >= first) {
            uint8_t hop = window[segment - first];
            if (hop == 0)
                return heap->start + (segment << heap->segment_shift) +
                       jvm_value(cache->jvm, FIELD_BLOCK_BYTES);
            if (hop == FREE_SEGMENT || hop > segment)
                return 0;
            segment -= hop;
        }
    }
    return 0;
}

/* A heap commits memory as it fills, and never gives it back. */
bool code_cache_is_nearly_full(const struct code_cache *cache)
{
    for (const struct code_heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count;
         heap++)
        if (jvm_field(cache->jvm, heap->space, FIELD_SPACE_COMMITTED_END) >=
            heap->end - (heap->end - heap->start) / 10)
            return true;
    return false;
}
