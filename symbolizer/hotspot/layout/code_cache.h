/* The CodeHeaps in which a JVM keeps generated code. */
#pragma once

#include "symbolizer/hotspot/layout/jvm.h"

enum { CODE_HEAP_LIMIT = 8 };

struct code_heap {
    uint64_t start;
    uint64_t end;
    /* The address of its VirtualSpace. */
    uint64_t space;
    uint64_t segment_map;
    unsigned segment_shift;
};

struct code_cache {
    struct jvm *jvm;
    uint64_t reserved_bytes;

    /* Private. */
    struct code_heap heaps[CODE_HEAP_LIMIT];
    size_t heap_count;
};

/* False if the code cache is not as the layout says. */
bool code_cache_init(struct code_cache *cache, struct jvm *jvm);

bool code_cache_contains(const struct code_cache *cache, uint64_t address);
/* The start of the CodeBlob whose HeapBlock holds `address`, or 0. */
uint64_t code_cache_find_blob(const struct code_cache *cache, uint64_t address);
/* Whether one of the heaps has ever been nine tenths full. */
bool code_cache_is_nearly_full(const struct code_cache *cache);
