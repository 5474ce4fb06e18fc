#include "symbolizer/formats/recording/numbered_table.h"

#include "symbolizer/base/search.h"

void numbered_table_free(struct numbered_table *table)
{
    buffer_free(&table->entries);
    vector_free(&table->runs);
}

bool numbered_table_skip_to(struct numbered_table *table, uint64_t number)
{
    if (number < table->next_number)
        return false;
    if (number > table->next_number || !table->runs.count)
        vector_push(&table->runs, (struct numbered_run){number, table->count});
    table->next_number = number;
    return true;
}

void *numbered_table_add(struct numbered_table *table, size_t count)
{
    table->next_number += count;
    table->count += count;
    return buffer_extend(&table->entries, count * table->entry_bytes);
}

void *numbered_table_newest(struct numbered_table *table, size_t count)
{
    return count ? table->entries.items + (table->count - count) * table->entry_bytes : NULL;
}

const void *numbered_table_find(const struct numbered_table *table, uint64_t number)
{
    const struct numbered_run *runs = table->runs.items;
    size_t after = search_first(i, table->runs.count, runs[i].first_number > number);
    if (!after)
        return NULL;
    struct numbered_run run = runs[after - 1];
    size_t end_index = after < table->runs.count ? runs[after].first_index : table->count;
    if (number - run.first_number >= end_index - run.first_index)
        return NULL;
    return table->entries.items +
           (run.first_index + number - run.first_number) * table->entry_bytes;
}
