#include "symbolizer/elf/parser/shared_table.h"

#include "symbolizer/base/memory.h"

#include <string.h>

struct shared_table *shared_table_get(struct shared_tables *all, const struct elf_build_id *id,
                                      struct buffer *bytes)
{
    if (bytes->count == 0) {
        buffer_free(bytes);
        return NULL;
    }
    for (size_t i = 0; i < all->tables.count; i++) {
        struct shared_table *table = all->tables.items[i];
        if (table->size == bytes->count && memcmp(&table->build_id, id, sizeof(*id)) == 0 &&
            memcmp(table->bytes, bytes->items, bytes->count) == 0) {
            buffer_free(bytes);
            table->references++;
            return table;
        }
    }
    struct shared_table *table = memory_zeroed(1, sizeof(*table));
    *table = (struct shared_table){.bytes = memory_resize(bytes->items, bytes->count, 1),
                                   .size = bytes->count,
                                   .build_id = *id,
                                   .references = 1};
    *bytes = (struct buffer){0};
    vector_push(&all->tables, table);
    return table;
}

void shared_table_release(struct shared_tables *all, struct shared_table *table)
{
    if (!table || --table->references > 0)
        return;
    for (size_t i = 0; i < all->tables.count; i++) {
        if (all->tables.items[i] == table)
            all->tables.items[i] = all->tables.items[--all->tables.count];
    }
    call_frames_free(table->frames);
    free(table->bytes);
    free(table);
}

struct frame_rule shared_table_rule(struct shared_table *table, uint64_t file_address)
{
    if (!table)
        return (struct frame_rule){0};
    if (!table->frames)
        table->frames = call_frames_open(table->bytes, table->size);
    return call_frames_rule(table->frames, file_address);
}
