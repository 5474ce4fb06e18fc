#include "symbolizer/elf/shared_table.h"

#include "symbolizer/base/memory.h"

#include <string.h>

/* A retained table with this id and size, the latest if there are several; or NULL. */
static struct shared_table *find_candidate(struct shared_tables *all, const struct elf_build_id *id,
                                           size_t size)
{
    struct shared_table *found = NULL;
    pthread_mutex_lock(&all->lock);
    for (size_t i = all->tables.count; i-- > 0 && !found;) {
        struct shared_table *table = all->tables.items[i];
        if (table->size == size && memcmp(&table->build_id, id, sizeof(*id)) == 0) {
            table->references++;
            found = table;
        }
    }
    pthread_mutex_unlock(&all->lock);
    return found;
}

struct shared_table *shared_table_get(struct shared_tables *all, const struct elf_build_id *id,
                                      struct buffer *bytes)
{
    struct shared_table *table = find_candidate(all, id, bytes->count);
    if (bytes->count == 0 || (table && memcmp(table->bytes, bytes->items, bytes->count) == 0)) {
        buffer_free(bytes);
        return table;
    }
    shared_table_release(all, table);

    table = memory_zeroed(1, sizeof(*table));
    *table = (struct shared_table){.bytes = memory_resize(bytes->items, bytes->count, 1),
                                   .size = bytes->count,
                                   .build_id = *id,
                                   .references = 1,
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    *bytes = (struct buffer){0};
    pthread_mutex_lock(&all->lock);
    vector_push(&all->tables, table);
    pthread_mutex_unlock(&all->lock);
    return table;
}

void shared_table_release(struct shared_tables *all, struct shared_table *table)
{
    if (!table)
        return;
    pthread_mutex_lock(&all->lock);
    bool unused = --table->references == 0;
    for (size_t i = 0; unused && i < all->tables.count; i++) {
        if (all->tables.items[i] == table)
            all->tables.items[i] = all->tables.items[--all->tables.count];
    }
    pthread_mutex_unlock(&all->lock);
    if (!unused)
        return;
    call_frames_free(table->frames);
    free(table->bytes);
    free(table);
}

struct frame_rule shared_table_rule(struct shared_table *table, uint64_t file_address)
{
    if (!table)
        return (struct frame_rule){0};
    pthread_mutex_lock(&table->lock);
    if (!table->frames)
        table->frames = call_frames_open(table->bytes, table->size);
    struct frame_rule rule = call_frames_rule(table->frames, file_address);
    pthread_mutex_unlock(&table->lock);
    return rule;
}
