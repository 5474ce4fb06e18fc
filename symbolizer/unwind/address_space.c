#include "symbolizer/unwind/address_space.h"

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/vector.h"

#include <string.h>

/* Leaves fall on ever new instructions, so the cache is emptied when it holds this many. */
enum { MAX_CACHED_RULES = 12000 };

struct address_space {
    /* In order of address, and disjoint. */
    VECTOR(struct mapping) mappings;
    uint64_t generation;
    uint64_t retried_ns;
    /* From frame_rule_key() to struct frame_rule. Holds only mapped addresses. */
    struct hash_map rules;
    /* The entry that was found last, or NULL. A step checks its caller's rule, and the next step
     * asks for it again. */
    const struct frame_rule *last_rule;
    uint64_t last_key;
};

struct address_space *address_space_new(void)
{
    struct address_space *space = memory_zeroed(1, sizeof(*space));
    space->rules = HASH_MAP_OF(uint64_t, struct frame_rule);
    return space;
}

static struct mapping copy_mapping(const struct mapping *mapping)
{
    struct mapping copy = *mapping;
    copy.path = memory_copy_text(mapping->path ? mapping->path : "");
    elf_module_retain(copy.module);
    return copy;
}

static void release_mapping(const struct mapping *mapping)
{
    free((char *)mapping->path);
    elf_module_release(mapping->module);
}

struct address_space *address_space_copy(const struct address_space *space)
{
    struct address_space *copy = address_space_new();
    copy->generation = space->generation;
    for (size_t i = 0; i < space->mappings.count; i++)
        vector_push(&copy->mappings, copy_mapping(&space->mappings.items[i]));
    return copy;
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    for (size_t i = 0; i < space->mappings.count; i++)
        release_mapping(&space->mappings.items[i]);
    vector_free(&space->mappings);
    hash_map_free(&space->rules);
    free(space);
}

/* The index of the first mapping that ends above `address`. */
static size_t first_ending_above(const struct address_space *space, uint64_t address)
{
    return search_first(i, space->mappings.count, space->mappings.items[i].end > address);
}

static void forget_rules(struct address_space *space)
{
    hash_map_free(&space->rules);
    space->last_rule = NULL;
}

void address_space_evict(struct address_space *space)
{
    forget_rules(space);
    for (size_t i = 0; i < space->mappings.count; i++)
        elf_module_evict(space->mappings.items[i].module);
}

static bool holds_same_code(const struct mapping *one, const struct mapping *other)
{
    return one->module == other->module && strcmp(one->path, other->path) == 0 &&
           (!one->path[0] || one->start - one->file_offset == other->start - other->file_offset);
}

/* Puts `pieces` in place of the mappings from `first` up to `end`. */
static void splice(struct address_space *space, size_t first, size_t end,
                   const struct mapping *pieces, size_t count)
{
    for (size_t i = first; i < end; i++)
        release_mapping(&space->mappings.items[i]);
    size_t following = space->mappings.count - end;
    space->mappings.count = first + count + following;
    vector_reserve(&space->mappings, space->mappings.count);
    struct mapping *items = space->mappings.items;
    memmove(items + first + count, items + end, following * sizeof(*items));
    memcpy(items + first, pieces, count * sizeof(*items));
}

void address_space_map(struct address_space *space, const struct mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return;
    struct mapping added = copy_mapping(mapping);
    uint64_t file_address = added.file_offset;
    if (added.module &&
        !elf_module_address_of_offset(added.module, added.file_offset, &file_address)) {
        elf_module_release(added.module);
        added.module = NULL;
    }
    added.load_bias = added.start - file_address;

    const struct mapping *old = space->mappings.items;
    size_t first = first_ending_above(space, added.start);
    size_t end = first;
    bool replaces_code = false;
    for (; end < space->mappings.count && old[end].start < added.end; end++)
        replaces_code |= !holds_same_code(&old[end], &added);

    struct mapping pieces[3];
    size_t count = 0;
    if (first < end && old[first].start < added.start) {
        pieces[count] = copy_mapping(&old[first]);
        pieces[count++].end = added.start;
    }
    pieces[count++] = added;
    if (first < end && old[end - 1].end > added.end) {
        pieces[count] = copy_mapping(&old[end - 1]);
        pieces[count].file_offset += added.end - pieces[count].start;
        pieces[count++].start = added.end;
    }
    splice(space, first, end, pieces, count);

    if (replaces_code)
        forget_rules(space);
    /* A JIT that makes more of its memory executable changes no name. */
    if (replaces_code || added.path[0])
        space->generation++;
}

const struct mapping *address_space_mappings(const struct address_space *space, size_t *count)
{
    *count = space->mappings.count;
    return space->mappings.items;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t index = first_ending_above(space, address);
    if (index == space->mappings.count || space->mappings.items[index].start > address)
        return NULL;
    return &space->mappings.items[index];
}

int address_space_shortage(const struct address_space *space)
{
    int shortage = 0;
    for (size_t i = 0; i < space->mappings.count && !shortage; i++)
        shortage = elf_module_shortage(space->mappings.items[i].module);
    return shortage;
}

void address_space_retry(struct address_space *space, uint64_t now_ns)
{
    for (size_t i = 0; i < space->mappings.count; i++) {
        uint64_t retry_ns = elf_module_retry_ns(space->mappings.items[i].module);
        uint64_t news_ns = elf_module_debug_news_ns(space->mappings.items[i].module);
        if ((space->retried_ns < retry_ns && retry_ns <= now_ns) ||
            (space->retried_ns < news_ns && news_ns <= now_ns)) {
            space->retried_ns = now_ns;
            space->generation++;
            forget_rules(space);
        }
    }
}

uint64_t address_space_generation(const struct address_space *space)
{
    return space->generation;
}

bool mapping_is_anonymous(const struct mapping *mapping)
{
    static const char *const names[] = {"//anon", "[anon", "/memfd:", "/dev/zero"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (text_starts_with(mapping->path, names[i]))
            return true;
    }
    return !mapping->path[0];
}

const struct frame_rule *address_space_rule(struct address_space *space, uint64_t pc,
                                            bool interrupted)
{
    static const struct frame_rule no_code = {.kind = FRAME_RULE_NO_CODE};
    static const struct frame_rule generated = {.kind = FRAME_RULE_NONE};
    static const struct frame_rule unreadable = {.kind = FRAME_RULE_UNSUPPORTED};
    if (pc > INT64_MAX)
        return &no_code;
    uint64_t key = frame_rule_key(pc, interrupted);
    if (space->last_rule && space->last_key == key)
        return space->last_rule;
    space->last_key = key;
    space->last_rule = hash_map_find(&space->rules, &key);
    if (space->last_rule)
        return space->last_rule;

    const struct mapping *mapping = address_space_find(space, pc - !interrupted);
    if (!mapping)
        return &no_code;
    if (!mapping->module)
        return mapping_is_anonymous(mapping) ? &generated : &unreadable;
    if (space->rules.count >= MAX_CACHED_RULES)
        forget_rules(space);
    struct frame_rule *rule = hash_map_put(&space->rules, &key, NULL);
    *rule = elf_module_frame_rule(mapping->module, pc - mapping->load_bias, interrupted);
    return rule;
}
