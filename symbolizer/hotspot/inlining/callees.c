#include "symbolizer/hotspot/inlining/callees.h"

#include "symbolizer/base/memory.h"

#include <sys/param.h>

enum {
    WORD = 8,
    /* An Array has its length first. */
    ARRAY_ITEMS_OFFSET = 8,
    METADATA_LIMIT = 512,
};

struct call_key {
    uint64_t pool;
    uint64_t cache_index;
};

/* The JVM fills an entry in when its call first runs. So this, like a `struct body_copy`, serves
 * only the compilations that were queued before it was read. */
struct call {
    /* The Methods that the entry holds. */
    struct callee_list known;
    /* Its Methodref, or 0 if the entry cannot be read; and what that says, once it is needed. */
    uint16_t reference;
    bool has_run;
    uint32_t last_compile_id;
    struct selector selector;
};

void callees_init(struct callees *callees, struct blobs *blobs, struct methods *methods)
{
    *callees = (struct callees){
        .blobs = blobs, .methods = methods, .calls = HASH_MAP_OF(struct call_key, struct call)};
    bodies_init(&callees->bodies);
    owners_init(&callees->owners);
}

void callees_clear(struct callees *callees)
{
    bodies_clear(&callees->bodies);
    owners_clear(&callees->owners);
    hash_map_free(&callees->calls);
    callees->generation++;
}

void callees_trim(struct callees *callees, size_t most_bytes)
{
    uint32_t unloadings = staleness_unloadings(callees->blobs->staleness);
    size_t bytes = callees->bodies.bytes + owners_bytes(&callees->owners) +
                   callees->calls.capacity * (sizeof(struct call_key) + sizeof(struct call) + WORD);
    if (bytes > most_bytes || unloadings != callees->unloadings)
        callees_clear(callees);
    callees->unloadings = unloadings;
}

void callees_meet(struct callees *callees, const struct nmethod *nmethod)
{
    struct jvm *jvm = callees->blobs->jvm;
    jvm_begin_metadata_reads(jvm, callees->blobs->staleness->batch);
    if (owners_learn(&callees->owners, jvm, nmethod->metadata.items[0].address))
        callees_clear(callees);
    jvm_end_metadata_reads(jvm);
}

const struct body_copy *callees_body(struct callees *callees, const struct nmethod *nmethod,
                                     uint64_t method)
{
    struct blobs *blobs = callees->blobs;
    jvm_begin_metadata_reads(blobs->jvm, blobs->staleness->batch);
    const struct body_copy *copy = bodies_find(&callees->bodies, blobs->jvm, method,
                                               nmethod->compile_id, blobs_last_compile_id(blobs));
    jvm_end_metadata_reads(blobs->jvm);
    return copy;
}

static void add_callee(struct callee_list *list, uint64_t method, bool is_intrinsic)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->addresses[i] == method)
            return;
    if (is_intrinsic)
        list->is_intrinsic = true;
    else if (list->count < CALLEE_LIMIT)
        list->addresses[list->count++] = method;
}

static void add_member_of(struct callee_list *list, struct owners *owners, uint32_t owner)
{
    const struct member *member = owners_find(owners, owner);
    if (member)
        add_callee(list, member->method, member->is_intrinsic);
}

/* Up to JDK 21 a ConstantPoolCacheEntry, which follows the cache's header; later a
 * ResolvedMethodEntry, in an array. */
static bool read_entry(struct jvm *jvm, struct call_key key, struct jvm_record *entry)
{
    uint64_t cache = jvm_field(jvm, key.pool, FIELD_POOL_CACHE);
    uint64_t first = jvm_has(jvm, FIELD_CACHE_METHODS)
                         ? jvm_field(jvm, cache, FIELD_CACHE_METHODS) + ARRAY_ITEMS_OFFSET
                         : cache + jvm_value(jvm, FIELD_CACHE_BYTES);
    uint64_t size = jvm_value(jvm, FIELD_CACHE_ENTRY_BYTES);
    return cache && jvm_has(jvm, FIELD_CACHE_ENTRY_POOL_INDEX) &&
           jvm_read_record(jvm, first + key.cache_index * size, size, entry);
}

/* A Methodref has the index of its NameAndType in its upper half, and that has two Symbols'. */
static void want_callee(struct owners *owners, uint64_t pool, struct call *call)
{
    struct jvm *jvm = owners->jvm;
    if (!call->selector.name) {
        uint32_t indexes = pool_slot(jvm, pool, pool_slot(jvm, pool, call->reference) >> 16);
        call->selector =
            (struct selector){pool_slot(jvm, pool, indexes), pool_slot(jvm, pool, indexes >> 16)};
    }
    owners_want(owners, call->selector);
}

static void read_call(struct callees *callees, struct call_key key, struct call *call)
{
    struct owners *owners = &callees->owners;
    struct jvm *jvm = owners->jvm;
    struct jvm_record entry;
    *call = (struct call){0};
    if (!read_entry(jvm, key, &entry))
        return;
    call->reference = jvm_record_field(jvm, &entry, FIELD_CACHE_ENTRY_POOL_INDEX);
    call->last_compile_id = blobs_last_compile_id(callees->blobs);
    /* Until its call has run, an entry holds nothing but the reference. */
    size_t filled_bytes = 0;
    for (size_t i = 0; i < entry.size; i++)
        filled_bytes += entry.bytes[i] != 0;
    call->has_run = filled_bytes > sizeof(call->reference);
    /* Which word has the Method varies with the call and the version. */
    for (struct cursor words = cursor_over(entry.bytes, entry.size); cursor_left(&words) >= WORD;) {
        uint64_t word = cursor_little_endian(&words, WORD);
        if (!owners_is_method(owners, word))
            continue;
        want_callee(owners, key.pool, call);
        add_member_of(&call->known, owners, owners_id(owners, word));
    }
}

static struct callee_list search_mentions(struct owners *owners, const struct nmethod *nmethod,
                                          mention_list *mentions)
{
    size_t count = MIN(nmethod->metadata.count, METADATA_LIMIT) - 1;
    vector_reserve(mentions, count);
    while (mentions->count < count)
        vector_push(mentions,
                    owners_id(owners, nmethod->metadata.items[mentions->count + 1].address));
    struct callee_list found = {0};
    for (size_t i = 0; i < count; i++)
        add_member_of(&found, owners, mentions->items[i]);
    return found;
}

static struct call *find_call(struct callees *callees, const struct nmethod *nmethod,
                              const struct body *caller, const struct bytecode *bytecode)
{
    const struct call_key key = {caller->pool, bytecode->cache_index};
    struct call *call = hash_map_put(&callees->calls, &key, NULL);
    if (!call->reference || nmethod->compile_id > call->last_compile_id)
        read_call(callees, key, call);
    return call;
}

bool callees_copies_array(struct callees *callees, const struct nmethod *nmethod,
                          const struct body *caller, const struct bytecode *bytecode)
{
    /* Of System, Arrays, Unsafe and StringUTF16. */
    static const char *const intrinsics[] = {"arraycopy",   "copyOf",  "copyOfRange",
                                             "copyMemory0", "toBytes", "getChars"};
    struct jvm *jvm = callees->owners.jvm;
    jvm_begin_metadata_reads(jvm, callees->blobs->staleness->batch);
    struct call *call = find_call(callees, nmethod, caller, bytecode);
    if (call->has_run)
        want_callee(&callees->owners, caller->pool, call);
    /* An array's is a virtual call, whose entry names no method. */
    bool copies = call->has_run && jvm_symbol_is(jvm, call->selector.name, "clone");
    for (size_t i = 0; call->known.is_intrinsic && !copies && i < ARRAY_COUNT(intrinsics); i++)
        copies = jvm_symbol_is(jvm, call->selector.name, intrinsics[i]);
    jvm_end_metadata_reads(jvm);
    return copies;
}

struct callee_list callees_find(struct callees *callees, const struct nmethod *nmethod,
                                mention_list *mentions, const struct body *caller,
                                const struct bytecode *bytecode)
{
    struct owners *owners = &callees->owners;
    jvm_begin_metadata_reads(owners->jvm, callees->blobs->staleness->batch);
    struct call *call = find_call(callees, nmethod, caller, bytecode);
    struct callee_list found = call->known;
    if (bytecode->flow == BYTECODE_CALLS_VIRTUAL && call->reference && !found.count &&
        !found.is_intrinsic) {
        want_callee(owners, caller->pool, call);
        found = search_mentions(owners, nmethod, mentions);
    }
    jvm_end_metadata_reads(owners->jvm);
    return found;
}
