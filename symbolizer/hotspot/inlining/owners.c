#include "symbolizer/hotspot/inlining/owners.h"

#include "symbolizer/hotspot/inlining/bodies.h"

#include <sys/param.h>

enum {
    WORD = 8,
    /* An Array of pointers has its length first. */
    ARRAY_ITEMS_OFFSET = 8,
    CLASS_METHOD_LIMIT = 1024,
    SUPERCLASS_LIMIT = 12,
};

struct owner {
    /* 0 once it has been read. */
    uint64_t unread_address;
    uint32_t superclass;
    /* The last search that one of its members matched, and that member. */
    uint32_t search_number;
    uint32_t match;
};

void owners_init(struct owners *owners)
{
    *owners = (struct owners){.ids = HASH_MAP_OF(uint64_t, uint32_t),
                              .by_selector = HASH_MAP_OF(struct selector, uint32_t)};
}

void owners_clear(struct owners *owners)
{
    hash_map_free(&owners->ids);
    hash_map_free(&owners->by_selector);
    vector_free(&owners->all);
    vector_free(&owners->members);
    owners->search_number = 0;
}

size_t owners_bytes(const struct owners *owners)
{
    return owners->all.capacity * sizeof(struct owner) +
           owners->members.capacity * sizeof(struct member) + owners->ids.capacity * 2 * WORD +
           owners->by_selector.capacity * (sizeof(struct selector) + WORD);
}

static bool is_mark(const struct owners *owners, uint64_t word)
{
    return word && (word == owners->method_marks[0] || word == owners->method_marks[1]);
}

static bool learn_mark(struct owners *owners, uint64_t method)
{
    uint64_t word = owners->method_marks[1] ? 0 : jvm_word(owners->jvm, method);
    if (!word || is_mark(owners, word))
        return false;
    owners->method_marks[owners->method_marks[0] != 0] = word;
    return true;
}

/* One of java.lang.Object's, which are in the CDS archive if there is one; or 0. */
static uint64_t find_archived_method(struct jvm *jvm, uint64_t method)
{
    struct body body;
    uint64_t class =
        body_read(jvm, method, &body) ? jvm_field(jvm, body.pool, FIELD_POOL_CLASS) : 0;
    for (size_t depth = 0; class && depth < SUPERCLASS_LIMIT; depth++) {
        uint64_t superclass = jvm_field(jvm, class, FIELD_CLASS_SUPER);
        if (!superclass)
            return jvm_word(jvm, jvm_field(jvm, class, FIELD_CLASS_METHODS) + ARRAY_ITEMS_OFFSET);
        class = superclass;
    }
    return 0;
}

bool owners_learn(struct owners *owners, struct jvm *jvm, uint64_t address)
{
    owners->jvm = jvm;
    if (!learn_mark(owners, address))
        return false;
    uint64_t archived = find_archived_method(jvm, address);
    if (archived)
        learn_mark(owners, archived);
    return true;
}

bool owners_is_method(const struct owners *owners, uint64_t address)
{
    return address % WORD == 0 && is_mark(owners, jvm_word(owners->jvm, address));
}

uint32_t owners_id(struct owners *owners, uint64_t address)
{
    if (!address || address % WORD)
        return 0;
    vector_extend(&owners->all, 1);
    return hash_map_intern(&owners->ids, &owners->all, &address,
                           ((struct owner){.unread_address = address}));
}

static void note_match(struct owners *owners, uint32_t member)
{
    struct owner *owner = &owners->all.items[owners->members.items[member].owner];
    owner->search_number = owners->search_number;
    owner->match = member;
}

void owners_want(struct owners *owners, struct selector selector)
{
    owners->wanted = selector;
    owners->search_number++;
    const uint32_t *first = hash_map_find(&owners->by_selector, &selector);
    for (uint32_t member = first ? *first : 0; member; member = owners->members.items[member].next)
        note_match(owners, member);
}

static void add_member(struct owners *owners, uint32_t owner, uint64_t method)
{
    struct body body;
    if (!body_read(owners->jvm, method, &body) || body.is_abstract)
        return;
    const struct selector selector = {pool_slot(owners->jvm, body.pool, body.name_index),
                                      pool_slot(owners->jvm, body.pool, body.signature_index)};
    uint32_t *first = hash_map_put(&owners->by_selector, &selector, NULL);
    vector_extend(&owners->members, 1);
    vector_push(&owners->members, (struct member){method, body.is_intrinsic, owner, *first});
    *first = owners->members.count - 1;
    if (selector.name == owners->wanted.name && selector.signature == owners->wanted.signature)
        note_match(owners, *first);
}

static bool is_class(struct jvm *jvm, uint64_t address)
{
    return jvm_field(jvm, jvm_field(jvm, address, FIELD_CLASS_POOL), FIELD_POOL_CLASS) == address;
}

static int by_address(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

/* A class lists its methods by name. In the order of their addresses, one read brings several. */
static void add_class(struct owners *owners, uint32_t id, uint64_t class)
{
    struct jvm *jvm = owners->jvm;
    uint32_t superclass = owners_id(owners, jvm_field(jvm, class, FIELD_CLASS_SUPER));
    owners->all.items[id].superclass = superclass;

    uint64_t array = jvm_field(jvm, class, FIELD_CLASS_METHODS), methods[CLASS_METHOD_LIMIT];
    uint32_t count = jvm_word(jvm, array);
    count = MIN(count, CLASS_METHOD_LIMIT);
    if (!jvm_read(jvm, array + ARRAY_ITEMS_OFFSET, methods, count * sizeof(*methods)))
        return;
    qsort(methods, count, sizeof(*methods), by_address);
    for (size_t i = 0; i < count; i++)
        add_member(owners, id, methods[i]);
}

static void read_owner(struct owners *owners, uint32_t id)
{
    uint64_t address = owners->all.items[id].unread_address;
    owners->all.items[id].unread_address = 0;
    if (owners_is_method(owners, address))
        add_member(owners, id, address);
    else if (is_class(owners->jvm, address))
        add_class(owners, id, address);
}

const struct member *owners_find(struct owners *owners, uint32_t id)
{
    for (size_t depth = 0; depth < SUPERCLASS_LIMIT && id; depth++) {
        if (owners->all.items[id].unread_address)
            read_owner(owners, id);
        const struct owner *owner = &owners->all.items[id];
        if (owner->search_number == owners->search_number)
            return &owners->members.items[owner->match];
        id = owner->superclass;
    }
    return NULL;
}
