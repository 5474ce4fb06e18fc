#include "symbolizer/base/vector.h"

#include "symbolizer/base/memory.h"

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = *capacity + *capacity / 2 + 8;
    *capacity = wanted > grown ? wanted : grown;
    return memory_resize(items, *capacity, item_size);
}
