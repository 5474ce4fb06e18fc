#include "symbolizer/base/string_table.h"

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/vector.h"

#include <string.h>

enum { FIRST_BLOCK_BYTES = 1024, LARGEST_BLOCK_BYTES = 64 * 1024 };

struct entry {
    const char *text;
    size_t length;
};

struct string_table {
    VECTOR(struct entry) entries;
    /* Hash to id. A string whose hash is taken uses the next free hash value. */
    struct hash_map ids;
    VECTOR(char *) blocks;
    size_t block_bytes;
    char *room;
    size_t room_bytes;
};

struct string_table *string_table_new(void)
{
    struct string_table *table = memory_zeroed(1, sizeof(*table));
    table->ids = HASH_MAP_OF(uint64_t, uint32_t);
    table->block_bytes = FIRST_BLOCK_BYTES;
    vector_push(&table->entries, (struct entry){"", 0});
    return table;
}

void string_table_free(struct string_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->blocks.count; i++)
        free(table->blocks.items[i]);
    vector_free(&table->blocks);
    vector_free(&table->entries);
    hash_map_free(&table->ids);
    free(table);
}

static const char *store(struct string_table *table, const char *text, size_t length)
{
    if (length >= table->room_bytes) {
        table->room_bytes = length < table->block_bytes ? table->block_bytes : length + 1;
        table->room = memory_resize(NULL, table->room_bytes, 1);
        vector_push(&table->blocks, table->room);
        if (table->block_bytes < LARGEST_BLOCK_BYTES)
            table->block_bytes *= 2;
    }
    char *copy = memcpy(table->room, text, length);
    copy[length] = '\0';
    table->room += length + 1;
    table->room_bytes -= length + 1;
    return copy;
}

uint32_t string_table_add_bytes(struct string_table *table, const char *text, size_t length)
{
    if (!length)
        return 0;
    for (uint64_t hash = hash_bytes(text, length);; hash++) {
        bool added;
        uint32_t *id = hash_map_put(&table->ids, &hash, &added);
        if (added) {
            *id = (uint32_t)table->entries.count;
            vector_push(&table->entries, (struct entry){store(table, text, length), length});
            return *id;
        }
        const struct entry *entry = &table->entries.items[*id];
        if (entry->length == length && memcmp(entry->text, text, length) == 0)
            return *id;
    }
}

uint32_t string_table_add(struct string_table *table, const char *text)
{
    return text ? string_table_add_bytes(table, text, strlen(text)) : 0;
}

const char *string_table_text(const struct string_table *table, uint32_t id)
{
    return table->entries.items[id].text;
}

uint32_t string_table_count(const struct string_table *table)
{
    return (uint32_t)table->entries.count;
}
