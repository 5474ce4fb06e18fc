#include "symbolizer/hotspot/walk/methods.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"

#include <sys/param.h>

enum {
    LINE_TABLE_BYTES_LIMIT = 64 * 1024,
    LONG_LINE_ENTRY = 0xff,
    MODIFIER_MASK = 0x1dff,
};

enum { NAME_CLASS, NAME_METHOD, NAME_SIGNATURE, NAME_SOURCE, NAME_COUNT };

/* A Method, and the ConstMethod that it points to. */
struct headers {
    struct jvm_record method;
    struct jvm_record const_method;
    uint64_t fingerprint;
};

void methods_init(struct methods *methods, struct staleness *staleness)
{
    *methods = (struct methods){
        .jvm = staleness->jvm,
        .staleness = staleness,
        .by_address = HASH_MAP_OF(uint64_t, struct method *),
    };
}

void methods_free(struct methods *methods)
{
    for (size_t i = 0; i < methods->all.count; i++) {
        vector_free(&methods->all.items[i]->lines);
        free(methods->all.items[i]);
    }
    vector_free(&methods->all);
    hash_map_free(&methods->by_address);
    buffer_free(&methods->scratch);
}

bool method_read_records(struct jvm *jvm, uint64_t address, struct jvm_record *method,
                         struct jvm_record *const_method)
{
    return address % 8 == 0 &&
           jvm_read_record(jvm, address, jvm_value(jvm, FIELD_METHOD_BYTES), method) &&
           jvm_read_record(jvm, jvm_record_field(jvm, method, FIELD_METHOD_CONST_METHOD),
                           jvm_value(jvm, FIELD_CONST_METHOD_BYTES), const_method);
}

static bool read_headers(struct jvm *jvm, uint64_t address, struct headers *headers)
{
    if (!method_read_records(jvm, address, &headers->method, &headers->const_method))
        return false;
    const uint64_t places[] = {
        headers->const_method.address,
        jvm_record_field(jvm, &headers->const_method, FIELD_CONST_METHOD_POOL),
        jvm_record_field(jvm, &headers->const_method, FIELD_CONST_METHOD_NAME),
        jvm_record_field(jvm, &headers->const_method, FIELD_CONST_METHOD_SIGNATURE),
        jvm_record_field(jvm, &headers->const_method, FIELD_CONST_METHOD_CODE_SIZE),
    };
    headers->fingerprint = hash_bytes(places, sizeof(places));
    return true;
}

/* `ConstantPool::_version` is not exported, and follows `_length` in every JDK. */
static uint32_t pool_version(const struct jvm *jvm, const struct jvm_record *pool)
{
    struct cursor cursor = cursor_over(pool->bytes, pool->size);
    cursor_seek(&cursor, jvm_value(jvm, FIELD_POOL_LENGTH) + sizeof(uint32_t));
    return cursor_little_endian(&cursor, sizeof(uint32_t));
}

/* Leaves the names in `scratch`, each with its NUL, and fills in what else tells methods apart. */
static bool read_names(struct methods *methods, const struct headers *headers,
                       struct method *method)
{
    struct jvm *jvm = methods->jvm;
    struct buffer *out = &methods->scratch;
    struct jvm_record pool;
    if (!jvm_read_record(jvm,
                         jvm_record_field(jvm, &headers->const_method, FIELD_CONST_METHOD_POOL),
                         jvm_value(jvm, FIELD_POOL_BYTES), &pool))
        return false;
    uint64_t holder = jvm_record_field(jvm, &pool, FIELD_POOL_CLASS);
    const uint32_t indexes[NAME_COUNT] = {
        [NAME_METHOD] = jvm_record_field(jvm, &headers->const_method, FIELD_CONST_METHOD_NAME),
        [NAME_SIGNATURE] =
            jvm_record_field(jvm, &headers->const_method, FIELD_CONST_METHOD_SIGNATURE),
        [NAME_SOURCE] = jvm_has(jvm, FIELD_POOL_SOURCE)
                            ? jvm_record_field(jvm, &pool, FIELD_POOL_SOURCE)
                            : jvm_field(jvm, holder, FIELD_CLASS_SOURCE),
    };

    out->count = 0;
    if (!jvm_read_symbol(jvm, jvm_field(jvm, holder, FIELD_CLASS_NAME), out))
        return false;
    buffer_add_u8(out, 0);
    for (size_t i = NAME_METHOD; i < NAME_COUNT; i++) {
        size_t start = out->count;
        bool read = indexes[i] < jvm_record_field(jvm, &pool, FIELD_POOL_LENGTH) &&
                    jvm_read_pool_symbol(jvm, pool.address, indexes[i], out);
        if (i != NAME_SOURCE && (!read || (i == NAME_SIGNATURE && out->items[start] != '(')))
            return false;
        buffer_add_u8(out, 0);
    }

    uint32_t access = jvm_record_field(jvm, &headers->method, FIELD_METHOD_ACCESS);
    method->names.modifiers = access & MODIFIER_MASK;
    buffer_add_little_endian(out, method->names.modifiers, sizeof(uint16_t));
    method->names.serial = hash_bytes(out->items, out->count) | 1;
    method->code = headers->const_method.address + headers->const_method.size;
    method->code_size =
        (uint16_t)jvm_record_field(jvm, &headers->const_method, FIELD_CONST_METHOD_CODE_SIZE);
    method->pool_cache = jvm_record_field(jvm, &pool, FIELD_POOL_CACHE);
    method->fingerprint = headers->fingerprint;
    method->holder = holder;
    method->loader = jvm_field(jvm, holder, FIELD_CLASS_LOADER);
    method->pool_version = pool_version(jvm, &pool);
    return !jvm->gone;
}

/* A copy of `found` with the names in `scratch`. */
static struct method *keep_method(struct methods *methods, const struct method *found)
{
    size_t size = methods->scratch.count;
    struct method *method = memory_resize(NULL, sizeof(*method) + size, 1);
    *method = *found;
    struct cursor texts = cursor_over(memcpy(method->texts, methods->scratch.items, size), size);
    method->names.class_name = cursor_text(&texts);
    method->names.name = cursor_text(&texts);
    method->names.signature = cursor_text(&texts);
    method->names.source_file = cursor_text(&texts);
    methods->bytes += 2 * sizeof(*method) + size;
    return method;
}

static uint32_t next_signed(const struct jvm *jvm, struct cursor *stream)
{
    uint32_t number = jvm_next_number(jvm, stream);
    return (number >> 1) ^ (0 - (number & 1));
}

static int compare_lines(const void *left, const void *right)
{
    const struct method_line *one = left, *other = right;
    return one->bytecode_index != other->bytecode_index
               ? one->bytecode_index - other->bytecode_index
               : one->line - other->line;
}

/* The table follows the bytecodes. A byte holds five bits of advance in bytecodes and three in
 * lines, or announces two signed numbers, or is the 0 at the end. */
static void read_lines(struct methods *methods, const struct jvm_record *const_method,
                       struct method *method)
{
    struct jvm *jvm = methods->jvm;
    uint64_t start = method->code + method->code_size;
    uint64_t end =
        const_method->address + jvm_record_field(jvm, const_method, FIELD_CONST_METHOD_WORDS) * 8;
    if (!(jvm_record_field(jvm, const_method, FIELD_CONST_METHOD_FLAGS) &
          jvm_value(jvm, FIELD_CONST_METHOD_HAS_LINES)) ||
        end <= start)
        return;
    size_t size = MIN(end - start, LINE_TABLE_BYTES_LIMIT);
    methods->scratch.count = 0;
    if (!jvm_read(jvm, start, buffer_extend(&methods->scratch, size), size))
        return;

    struct cursor stream = cursor_over(methods->scratch.items, size);
    struct method_line entry = {0};
    for (uint8_t byte; (byte = cursor_u8(&stream)) != 0;) {
        entry.bytecode_index += byte == LONG_LINE_ENTRY ? next_signed(jvm, &stream) : byte >> 3U;
        entry.line += byte == LONG_LINE_ENTRY ? next_signed(jvm, &stream) : byte & 7U;
        vector_push(&method->lines, entry);
    }
    vector_sort(&method->lines, compare_lines);
    methods->bytes += method->lines.capacity * sizeof(entry);
}

static bool look_alike(const struct method *one, const struct method *other)
{
    return one->names.serial == other->names.serial && one->fingerprint == other->fingerprint &&
           one->pool_cache == other->pool_cache && one->holder == other->holder &&
           one->loader == other->loader && one->pool_version == other->pool_version;
}

/* What is at `address` now: `cached` if that is still it. */
static struct method *read_method(struct methods *methods, uint64_t address,
                                  const struct headers *headers, struct method *cached)
{
    struct method found = {0};
    if (!read_names(methods, headers, &found))
        return NULL;
    if (cached && look_alike(cached, &found))
        return cached;

    struct method *method = keep_method(methods, &found);
    read_lines(methods, &headers->const_method, method);
    vector_push(&methods->all, method);
    *(struct method **)hash_map_put(&methods->by_address, &address, NULL) = method;
    return method;
}

/* What is at `address` now, or NULL. Unless `must_read_names`, an equal fingerprint will do. A
 * class gets its ConstantPoolCache when it is linked, which the fingerprint does not show. */
static struct method *check_method(struct methods *methods, uint64_t address, struct method *cached,
                                   bool must_read_names)
{
    struct headers headers;
    struct method *method = NULL;
    bool reads_names = false;
    jvm_begin_metadata_reads(methods->jvm, methods->staleness->batch);
    if (read_headers(methods->jvm, address, &headers)) {
        reads_names = must_read_names || !cached || !cached->pool_cache ||
                      headers.fingerprint != cached->fingerprint;
        method = reads_names ? read_method(methods, address, &headers, cached) : cached;
    }
    jvm_end_metadata_reads(methods->jvm);
    if (!method)
        return methods->jvm->gone ? cached : NULL;
    method->compared_batch = methods->staleness->batch;
    if (reads_names)
        staleness_note_method(methods->staleness, &method->sighting, method->holder,
                              method->loader);
    return method;
}

enum recheck { RECHECK_NEVER, RECHECK_UNLESS_LASTING, RECHECK_ONCE_A_BATCH };

/* The Methods of a class that is not linked are freed uncounted if its loading fails. */
static bool needs_recheck(struct staleness *staleness, const struct method *method,
                          uint64_t time_ns, enum recheck recheck)
{
    return recheck != RECHECK_NEVER && method->compared_batch != staleness->batch &&
           (recheck == RECHECK_ONCE_A_BATCH || !method->pool_cache ||
            !staleness_is_method_lasting(staleness, &method->sighting, time_ns));
}

static struct method *find(struct methods *methods, uint64_t address, uint64_t time_ns,
                           enum recheck recheck, enum presence *presence)
{
    struct staleness *staleness = methods->staleness;
    struct method **slot = hash_map_find(&methods->by_address, &address);
    struct method *method = slot ? *slot : NULL;
    *presence = method ? staleness_was_method_there(staleness, &method->sighting, time_ns)
                       : PRESENCE_UNCHECKED;
    if (*presence != PRESENCE_UNCHECKED && !needs_recheck(staleness, method, time_ns, recheck))
        return method;
    method = check_method(methods, address, method, *presence == PRESENCE_UNCHECKED);
    if (method)
        *presence = staleness_was_method_there(staleness, &method->sighting, time_ns);
    return method;
}

static const struct method *find_certain(struct methods *methods, uint64_t address,
                                         uint64_t time_ns, enum recheck recheck)
{
    enum presence presence;
    const struct method *method = find(methods, address, time_ns, recheck, &presence);
    return presence == PRESENCE_CERTAIN ? method : NULL;
}

const struct method *methods_find(struct methods *methods, uint64_t address, uint64_t time_ns,
                                  bool recheck)
{
    return find_certain(methods, address, time_ns, recheck ? RECHECK_ONCE_A_BATCH : RECHECK_NEVER);
}

const struct method *methods_find_to_keep(struct methods *methods, uint64_t address,
                                          uint64_t time_ns)
{
    return find_certain(methods, address, time_ns, RECHECK_UNLESS_LASTING);
}

const struct method *methods_find_entered(struct methods *methods, uint64_t address,
                                          uint64_t time_ns)
{
    const struct method *method = methods_find(methods, address, time_ns, true);
    /* A class that is not linked has not run: the JVM is loading it, and has yet to count it. */
    return method && method->pool_cache ? method : NULL;
}

const struct method *methods_find_current(struct methods *methods, uint64_t address)
{
    enum presence presence;
    return find(methods, address, methods->staleness->sample_ns, RECHECK_UNLESS_LASTING, &presence);
}

uint32_t method_line(const struct method *method, uint32_t bytecode_index)
{
    size_t next = search_first(i, method->lines.count,
                               method->lines.items[i].bytecode_index > bytecode_index);
    return next ? method->lines.items[next - 1].line : 0;
}
