#include "symbolizer/profile/build_ids.h"

#include "symbolizer/base/memory.h"

#include <stdbool.h>
#include <string.h>

/* A program may load files under new names without end. */
enum { FULL_BYTES = 16 << 10 };

struct span {
    const char *start;
    size_t length;
};

static struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static bool are_equal(struct span one, struct span other)
{
    return one.length == other.length && memcmp(one.start, other.start, one.length) == 0;
}

static bool take_field(struct span *list, struct span *field)
{
    const char *slash = list->length ? memchr(list->start, '/', list->length) : NULL;
    if (!slash)
        return false;
    *field = (struct span){list->start, (size_t)(slash - list->start)};
    *list = (struct span){slash + 1, list->length - field->length - 1};
    return true;
}

static bool find(struct span list, struct span library, struct span *id)
{
    bool is_listed = false;
    for (struct span name, value; take_field(&list, &name) && take_field(&list, &value);) {
        if (are_equal(name, library)) {
            is_listed = true;
            *id = value;
        }
    }
    return is_listed;
}

static void add(struct buffer *list, struct span library, struct span id)
{
    struct span known;
    bool is_listed = find((struct span){(const char *)list->items, list->count}, library, &known);
    if (is_listed ? !known.length || are_equal(known, id) : list->count >= FULL_BYTES)
        return;
    buffer_format(list, "%.*s/%.*s/", (int)library.length, library.start,
                  is_listed ? 0 : (int)id.length, id.start);
}

void build_ids_add(struct buffer *list, const char *library, const char *id)
{
    add(list, span_of(library), span_of(id));
}

void build_ids_merge(struct buffer *list, const struct buffer *other)
{
    struct span rest = {(const char *)other->items, other->count};
    for (struct span library, id; take_field(&rest, &library) && take_field(&rest, &id);)
        add(list, library, id);
}

char *build_ids_find(const char *list, const char *library)
{
    /* No recorder writes more: a second entry is no longer than the first. */
    const struct span bounded = {list, strnlen(list, (size_t)3 * FULL_BYTES)};
    struct span id = span_of("");
    find(bounded, span_of(library), &id);
    return memory_format("%.*s", (int)id.length, id.start);
}
