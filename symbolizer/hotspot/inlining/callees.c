#include "symbolizer/hotspot/inlining/callees.h"

#include <sys/param.h>

enum {
    WORD = 8,
    /* An Array of pointers has its length first. */
    ARRAY_ITEMS_OFFSET = 8,
    CLASS_METHOD_LIMIT = 1024,
    SUPERCLASS_LIMIT = 12,
    METADATA_LIMIT = 512,
    METHOD_ABSTRACT = 0x400,
};

/* The addresses of two Symbols, which the JVM keeps unique. */
struct selector {
    uint64_t name;
    uint64_t signature;
};

struct member {
    struct selector selector;
    uint64_t method;
};

/* A Method has itself, a Klass the methods that it declares, and anything else none. */
struct members {
    uint32_t first;
    uint32_t count;
    uint64_t superclass;
};

struct search {
    struct callees *callees;
    struct jvm *jvm;
    /* Every Method starts with this pointer to its C++ class's virtual functions. */
    uint64_t method_mark;
    struct selector wanted;
    struct callee_list found;
};

void callees_init(struct callees *callees, struct methods *methods)
{
    *callees =
        (struct callees){.methods = methods, .by_owner = HASH_MAP_OF(uint64_t, struct members)};
}

void callees_clear(struct callees *callees)
{
    hash_map_free(&callees->by_owner);
    vector_free(&callees->members);
    callees->bytes = 0;
}

static uint64_t pool_slot(struct jvm *jvm, uint64_t pool, uint16_t index)
{
    return jvm_word(jvm, pool + jvm_value(jvm, FIELD_POOL_BYTES) + (uint64_t)index * WORD);
}

static void add_member(struct search *search, uint64_t method)
{
    struct jvm *jvm = search->jvm;
    uint64_t const_method = jvm_field(jvm, method, FIELD_METHOD_CONST_METHOD);
    uint64_t pool = jvm_field(jvm, const_method, FIELD_CONST_METHOD_POOL);
    if (!pool || jvm_field(jvm, method, FIELD_METHOD_ACCESS) & METHOD_ABSTRACT)
        return;
    struct selector selector = {
        pool_slot(jvm, pool, jvm_field(jvm, const_method, FIELD_CONST_METHOD_NAME)),
        pool_slot(jvm, pool, jvm_field(jvm, const_method, FIELD_CONST_METHOD_SIGNATURE))};
    vector_push(&search->callees->members, (struct member){selector, method});
}

static bool is_class(struct jvm *jvm, uint64_t address)
{
    return jvm_field(jvm, jvm_field(jvm, address, FIELD_CLASS_POOL), FIELD_POOL_CLASS) == address;
}

static struct members members_of(struct search *search, uint64_t owner)
{
    struct callees *callees = search->callees;
    struct jvm *jvm = search->jvm;
    const struct members *known = hash_map_find(&callees->by_owner, &owner);
    if (known)
        return *known;
    struct members members = {.first = callees->members.count};
    if (jvm_word(jvm, owner) == search->method_mark) {
        add_member(search, owner);
    } else if (is_class(jvm, owner)) {
        uint64_t array = jvm_field(jvm, owner, FIELD_CLASS_METHODS);
        uint32_t count = jvm_word(jvm, array);
        for (uint64_t i = 0; i < MIN(count, CLASS_METHOD_LIMIT); i++)
            add_member(search, jvm_word(jvm, array + ARRAY_ITEMS_OFFSET + i * WORD));
        members.superclass = jvm_field(jvm, owner, FIELD_CLASS_SUPER);
    }
    members.count = callees->members.count - members.first;
    *(struct members *)hash_map_put(&callees->by_owner, &owner, NULL) = members;
    callees->bytes += 4 * sizeof(members) + members.count * sizeof(struct member);
    return members;
}

static void add_callee(struct search *search, uint64_t method)
{
    struct callee_list *found = &search->found;
    for (size_t i = 0; i < found->count; i++)
        if (found->addresses[i] == method)
            return;
    if (jvm_field(search->jvm, method, FIELD_METHOD_INTRINSIC) ||
        jvm_field(search->jvm, method, FIELD_METHOD_ACCESS) & METHOD_NATIVE)
        found->is_intrinsic = true;
    else if (found->count < CALLEE_LIMIT)
        found->addresses[found->count++] = method;
}

static void search_owner(struct search *search, uint64_t owner)
{
    vector_reserve(&search->callees->members, 1);
    for (size_t depth = 0; depth < SUPERCLASS_LIMIT && owner && owner % WORD == 0; depth++) {
        struct members members = members_of(search, owner);
        for (size_t i = members.first; i < members.first + members.count; i++) {
            const struct member *member = &search->callees->members.items[i];
            if (member->selector.name == search->wanted.name &&
                member->selector.signature == search->wanted.signature) {
                add_callee(search, member->method);
                return;
            }
        }
        owner = members.superclass;
    }
}

/* Up to JDK 21 a ConstantPoolCacheEntry, which follows the cache's header; later a
 * ResolvedMethodEntry, in an array. */
static bool read_entry(struct jvm *jvm, uint64_t cache, uint64_t index, struct jvm_record *entry)
{
    uint64_t first = jvm_has(jvm, FIELD_CACHE_METHODS)
                         ? jvm_field(jvm, cache, FIELD_CACHE_METHODS) + ARRAY_ITEMS_OFFSET
                         : cache + jvm_value(jvm, FIELD_CACHE_BYTES);
    uint64_t size = jvm_value(jvm, FIELD_CACHE_ENTRY_BYTES);
    return jvm_has(jvm, FIELD_CACHE_ENTRY_POOL_INDEX) &&
           jvm_read_record(jvm, first + index * size, size, entry);
}

/* A Methodref has the index of its NameAndType in its upper half, and that has two Symbols'. */
static struct selector selector_of_call(struct jvm *jvm, uint64_t pool, uint16_t reference)
{
    uint32_t indexes = pool_slot(jvm, pool, pool_slot(jvm, pool, reference) >> 16);
    return (struct selector){pool_slot(jvm, pool, indexes), pool_slot(jvm, pool, indexes >> 16)};
}

static void search_call(struct search *search, const struct nmethod *nmethod,
                        const struct method *caller, const struct bytecode *call)
{
    struct jvm *jvm = search->jvm;
    struct jvm_record entry;
    if (!read_entry(jvm, caller->pool_cache, call->cache_index, &entry))
        return;
    uint64_t const_method = caller->code - jvm_value(jvm, FIELD_CONST_METHOD_BYTES);
    search->method_mark = jvm_word(jvm, nmethod->metadata.items[0].address);
    search->wanted = selector_of_call(jvm, jvm_field(jvm, const_method, FIELD_CONST_METHOD_POOL),
                                      jvm_record_field(jvm, &entry, FIELD_CACHE_ENTRY_POOL_INDEX));
    /* Which word has the Method varies with the call and the version. */
    for (struct cursor words = cursor_over(entry.bytes, entry.size); cursor_left(&words) >= WORD;) {
        uint64_t word = cursor_little_endian(&words, WORD);
        if (word % WORD == 0 && jvm_word(jvm, word) == search->method_mark)
            search_owner(search, word);
    }
    if (call->flow != BYTECODE_CALLS_VIRTUAL || search->found.count || search->found.is_intrinsic)
        return;
    for (size_t i = 1; i < MIN(nmethod->metadata.count, METADATA_LIMIT); i++)
        search_owner(search, nmethod->metadata.items[i].address);
}

struct callee_list callees_find(struct callees *callees, const struct nmethod *nmethod,
                                const struct method *caller, const struct bytecode *call)
{
    struct staleness *staleness = callees->methods->staleness;
    if (callees->unloading_epoch != staleness_unloadings(staleness))
        callees_clear(callees);
    callees->unloading_epoch = staleness_unloadings(staleness);

    struct search search = {.callees = callees, .jvm = staleness->jvm};
    jvm_begin_metadata_reads(search.jvm, staleness->batch);
    search_call(&search, nmethod, caller, call);
    jvm_end_metadata_reads(search.jvm);
    return search.found;
}
