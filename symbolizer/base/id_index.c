#include "symbolizer/base/id_index.h"

#include "symbolizer/base/memory.h"

#include <stdbool.h>
#include <stdlib.h>

void id_index_grow(struct id_index *index)
{
    struct id_index old = *index;
    index->capacity = old.capacity ? old.capacity * 2 : 16;
    index->slots = memory_zeroed(index->capacity, sizeof(*index->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].link)
            *id_index_probe(index, old.slots[i].hash, id, false) = old.slots[i];
    }
    free(old.slots);
}

void id_index_free(struct id_index *index)
{
    free(index->slots);
    *index = (struct id_index){0};
}
