#include "collector/tags/tag_sets.h"

#include "symbolizer/profile/quality.h"
#include "symbolizer/profile/tags.h"

#include <string.h>

enum { GENERATION_BYTES = 1 << 20, ENTRY_BYTES = 48 };

#define CAUSE_TOO_MANY_VALUES "too many distinct values"

void tag_sets_free(struct tag_sets *sets)
{
    string_table_free(sets->tables[0]);
    string_table_free(sets->tables[1]);
}

/* The key after this one and its value. An empty one ends a list. */
static const char *next_key(const char *key)
{
    const char *value = key + strlen(key) + 1;
    return value + strlen(value) + 1;
}

static struct thread_tags add(struct tag_sets *sets, const char *list, size_t size)
{
    if (!size)
        return (struct thread_tags){0};
    if (!sets->generation || sets->generation_bytes > GENERATION_BYTES) {
        sets->generation++;
        sets->generation_bytes = 0;
        string_table_free(sets->tables[sets->generation % 2]);
        sets->tables[sets->generation % 2] = string_table_new();
    }
    struct string_table *table = sets->tables[sets->generation % 2];
    uint32_t count = string_table_count(table), set = string_table_add_bytes(table, list, size);
    sets->generation_bytes += set == count ? size + ENTRY_BYTES : 0;
    return (struct thread_tags){.generation = sets->generation, .set = set};
}

static bool is_hidden(const char *list, const char *key)
{
    const char *inner = list;
    while (strcmp(inner, key) != 0)
        inner = next_key(inner);
    return inner != key;
}

struct thread_tags tag_sets_add(struct tag_sets *sets, const struct buffer *list)
{
    if (!list->count)
        return (struct thread_tags){0};
    const char *first = (const char *)list->items;
    struct buffer shown = {0};
    size_t count = 0;
    for (const char *key = first; key < first + list->count; key = next_key(key)) {
        if (*key && key[strlen(key) + 1] && !is_hidden(first, key) && count++ < TAGS_MOST_IN_SAMPLE)
            buffer_add(&shown, key, (size_t)(next_key(key) - key));
    }
    struct thread_tags tags = add(sets, (const char *)shown.items, shown.count);
    tags.lack = count > TAGS_MOST_IN_SAMPLE ? TAGS_CAUSE_TOO_MANY : NULL;
    buffer_free(&shown);
    return tags;
}

/* NULL once it is forgotten. */
static const char *find(const struct tag_sets *sets, const struct thread_tags *tags)
{
    return sets->generation - tags->generation < 2
               ? string_table_text(sets->tables[tags->generation % 2], tags->set)
               : NULL;
}

void tag_sets_renew(struct tag_sets *sets, struct thread_tags *tags)
{
    const char *list = tags->set && tags->generation != sets->generation ? find(sets, tags) : NULL;
    if (!list)
        return;
    const char *end = list;
    while (*end)
        end = next_key(end);
    /* Adding may free its table. */
    struct buffer copy = {0};
    buffer_add(&copy, list, (size_t)(end - list));
    const char *lack = tags->lack;
    *tags = add(sets, (const char *)copy.items, copy.count);
    tags->lack = lack;
    buffer_free(&copy);
}

uint32_t tag_sets_copy(const struct tag_sets *sets, struct thread_tags *tags,
                       struct profile *profile)
{
    if (!tags->set)
        return TAGS_NONE;
    const char *list = find(sets, tags), *keys[TAGS_MOST_IN_SAMPLE];
    size_t count = 0;
    for (const char *key = list; key && *key && count < TAGS_MOST_IN_SAMPLE; key = next_key(key))
        keys[count++] = key;
    if (!list || profile->tags.count + count > SEGMENT_MOST_TAGS) {
        tags->lack = CAUSE_TOO_MANY_VALUES;
        return TAGS_NONE;
    }
    /* The outer ones change least, so many sets share them. */
    uint32_t id = TAGS_NONE;
    while (count-- > 0)
        id = tags_add(profile, id, keys[count], keys[count] + strlen(keys[count]) + 1);
    return id;
}
