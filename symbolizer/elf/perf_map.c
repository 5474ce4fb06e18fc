#include "symbolizer/elf/perf_map.h"

#include "symbolizer/base/memory.h"

#include <ctype.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The rest of a longer line is left out of the name. */
    MAX_LINE_BYTES = 1024,
    MAX_MAP_BYTES = 32 << 20,
    /* The tree's node and the allocator's headers. */
    ENTRY_OVERHEAD_BYTES = 48,
};

struct named_code {
    uint64_t first;
    uint64_t last;
    char name[];
};

struct perf_map {
    /* A search tree of disjoint entries. */
    void *entries;
    size_t used_bytes;
    uint64_t dropped;
    size_t line_length;
    char line[MAX_LINE_BYTES + 1];
};

struct perf_map *perf_map_new(void)
{
    return memory_zeroed(1, sizeof(struct perf_map));
}

void perf_map_free(struct perf_map *map)
{
    if (map)
        tdestroy(map->entries, free);
    free(map);
}

/* Entries that overlap are equal. */
static int compare_entries(const void *left, const void *right)
{
    const struct named_code *one = left;
    const struct named_code *other = right;
    return (one->first > other->last) - (one->last < other->first);
}

static struct named_code *find_overlapping(const struct perf_map *map,
                                           const struct named_code *range)
{
    struct named_code **node = tfind(range, &map->entries, compare_entries);
    return node ? *node : NULL;
}

static size_t cost_bytes(const char *name)
{
    return sizeof(struct named_code) + strlen(name) + ENTRY_OVERHEAD_BYTES;
}

/* Takes a number and the spaces behind it off `*text`. */
static bool take_number(char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, text, 16);
    size_t spaces = strspn(*text, " \t");
    *text += spaces;
    return spaces > 0;
}

static void add_line(struct perf_map *map, char *text)
{
    uint64_t start = 0;
    uint64_t size = 0;
    if (!take_number(&text, &start) || !take_number(&text, &size) || !*text || size == 0 ||
        start + size < start)
        return;
    const struct named_code range = {start, start + size - 1};
    for (struct named_code *old = NULL; (old = find_overlapping(map, &range));) {
        tdelete(old, &map->entries, compare_entries);
        map->used_bytes -= cost_bytes(old->name);
        free(old);
    }

    struct named_code *entry = memory_resize(NULL, 1, sizeof(*entry) + strlen(text) + 1);
    *entry = range;
    memcpy(entry->name, text, strlen(text) + 1);
    if (map->used_bytes < MAX_MAP_BYTES && tsearch(entry, &map->entries, compare_entries)) {
        map->used_bytes += cost_bytes(text);
    } else {
        map->dropped++;
        free(entry);
    }
}

void perf_map_feed(struct perf_map *map, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        char character = ((const char *)bytes)[i];
        if (character == '\n') {
            map->line[map->line_length] = 0;
            map->line_length = 0;
            add_line(map, map->line);
        } else if (map->line_length < MAX_LINE_BYTES) {
            map->line[map->line_length++] = character;
        }
    }
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
    const struct named_code *entry = find_overlapping(map, &(struct named_code){address, address});
    return entry ? entry->name : NULL;
}

uint64_t perf_map_dropped(const struct perf_map *map)
{
    return map->dropped;
}
