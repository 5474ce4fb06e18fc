/* Entries by their numbers in a segment. The numbers rise, with gaps where blocks were lost; a gap
 * takes no memory, however wide. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>

/* Consecutive numbers. */
struct numbered_run {
    uint64_t first_number;
    size_t first_index;
};

struct numbered_table {
    size_t entry_bytes;
    /* Of the next entry. */
    uint64_t next_number;
    struct buffer entries;
    size_t count;
    VECTOR(struct numbered_run) runs;
};

#define NUMBERED_TABLE_OF(type) ((struct numbered_table){.entry_bytes = sizeof(type)})

void numbered_table_free(struct numbered_table *table);

/* Makes `number` the next one. Call it before the first add. Returns false if it has passed. */
bool numbered_table_skip_to(struct numbered_table *table, uint64_t number);
/* Room for the next `count` entries. Pointers to entries hold until the next add. */
void *numbered_table_add(struct numbered_table *table, size_t count)
    __attribute__((returns_nonnull));
/* The last `count` entries. */
void *numbered_table_newest(struct numbered_table *table, size_t count);
/* NULL for a number in a gap. */
const void *numbered_table_find(const struct numbered_table *table, uint64_t number);
