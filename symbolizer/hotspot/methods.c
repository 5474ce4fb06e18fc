#include "symbolizer/hotspot/methods.h"

#include "symbolizer/base/memory.h"

#include <sys/param.h>

enum {
    LINE_TABLE_BYTES_LIMIT = 64 * 1024,
    LONG_LINE_ENTRY = 0xff,
    MODIFIER_MASK = 0x1dff,
};
static const uint64_t TRUSTED_FOR_NS = 5000000000;
static const uint64_t LINGERING_NS = 2000000000;

enum { NAME_CLASS, NAME_METHOD, NAME_SIGNATURE, NAME_SOURCE, NAME_COUNT };

/* A Method, and the ConstMethod that it points to. */
struct headers {
    struct jvm_record method;
    struct jvm_record body;
    uint64_t fingerprint;
};

void methods_init(struct methods *methods, struct activity *activity, struct loaders *loaders)
{
    *methods = (struct methods){
        .jvm = activity->jvm,
        .activity = activity,
        .loaders = loaders,
        .by_address = HASH_MAP_OF(uint64_t, struct method *),
        .texts = string_table_new(),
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
    string_table_free(methods->texts);
    buffer_free(&methods->scratch);
}

static bool read_headers(struct jvm *jvm, uint64_t address, struct headers *headers)
{
    if (address % 8 ||
        !jvm_read_record(jvm, address, jvm_value(jvm, FIELD_METHOD_BYTES), &headers->method) ||
        !jvm_read_record(jvm, jvm_record_field(jvm, &headers->method, FIELD_METHOD_BODY),
                         jvm_value(jvm, FIELD_BODY_BYTES), &headers->body))
        return false;
    const uint64_t places[] = {
        headers->body.address,
        jvm_record_field(jvm, &headers->body, FIELD_BODY_POOL),
        jvm_record_field(jvm, &headers->body, FIELD_BODY_NAME),
        jvm_record_field(jvm, &headers->body, FIELD_BODY_SIGNATURE),
        jvm_record_field(jvm, &headers->body, FIELD_BODY_CODE_SIZE),
    };
    headers->fingerprint = hash_bytes(places, sizeof(places));
    return true;
}

/* Leaves the names in `scratch`, each with its NUL, and fills in what else tells methods apart. */
static bool read_names(struct methods *methods, const struct headers *headers,
                       struct method *method)
{
    struct jvm *jvm = methods->jvm;
    struct buffer *out = &methods->scratch;
    struct jvm_record pool;
    if (!jvm_read_record(jvm, jvm_record_field(jvm, &headers->body, FIELD_BODY_POOL),
                         jvm_value(jvm, FIELD_POOL_BYTES), &pool))
        return false;
    uint64_t holder = jvm_record_field(jvm, &pool, FIELD_POOL_CLASS);
    const uint32_t indexes[NAME_COUNT] = {
        [NAME_METHOD] = jvm_record_field(jvm, &headers->body, FIELD_BODY_NAME),
        [NAME_SIGNATURE] = jvm_record_field(jvm, &headers->body, FIELD_BODY_SIGNATURE),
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
    method->code = headers->body.address + headers->body.size;
    method->code_size = (uint16_t)jvm_record_field(jvm, &headers->body, FIELD_BODY_CODE_SIZE);
    method->pool_cache = jvm_record_field(jvm, &pool, FIELD_POOL_CACHE);
    method->fingerprint = headers->fingerprint;
    method->holder = holder;
    method->loader = jvm_field(jvm, holder, FIELD_CLASS_LOADER);
    method->edition = redefinitions_note_pool(&methods->activity->redefinitions, jvm, &pool);
    return !jvm->gone;
}

static void keep_names(struct methods *methods, struct java_method *names)
{
    const char **places[NAME_COUNT] = {&names->class_name, &names->name, &names->signature,
                                       &names->source_file};
    struct cursor cursor = cursor_over(methods->scratch.items, methods->scratch.count);
    for (size_t i = 0; i < NAME_COUNT; i++)
        *places[i] = string_table_text(methods->texts,
                                       string_table_add(methods->texts, cursor_text(&cursor)));
    methods->bytes += methods->scratch.count;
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
static void read_lines(struct methods *methods, const struct jvm_record *body,
                       struct method *method)
{
    struct jvm *jvm = methods->jvm;
    uint64_t start = method->code + method->code_size;
    uint64_t end = body->address + jvm_record_field(jvm, body, FIELD_BODY_WORDS) * 8;
    if (!(jvm_record_field(jvm, body, FIELD_BODY_FLAGS) & jvm_value(jvm, FIELD_BODY_HAS_LINES)) ||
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
           one->loader == other->loader && one->edition == other->edition;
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

    found.in_place_from_ns = activity_time_ns(methods->activity);
    keep_names(methods, &found.names);
    read_lines(methods, &headers->body, &found);
    struct method *method = memory_copy(&found, sizeof(found));
    vector_push(&methods->all, method);
    *(struct method **)hash_map_put(&methods->by_address, &address, NULL) = method;
    methods->bytes += 2 * sizeof(found);
    return method;
}

/* Whether the JVM has done nothing that could replace `method` since it was read. */
static bool is_unchallenged(const struct activity *activity, const struct method *method)
{
    return method->alive_epoch == activity->unloadings.epoch &&
           (method->succession_epoch == activity->successions.epoch ||
            (activity->jvm->gone && !activity->redefinitions.are_likely));
}

static bool is_trusted(const struct activity *activity, const struct method *method)
{
    return method->checked_ns == activity->now_ns ||
           (is_unchallenged(activity, method) &&
            (activity->now_ns - method->checked_ns < TRUSTED_FOR_NS || activity->jvm->gone));
}

/* What is at `address` now, or NULL. Sets `*is_read` if that took reading its names. */
static struct method *check_method(struct methods *methods, uint64_t address, struct method *cached,
                                   bool *is_read)
{
    const struct activity *activity = methods->activity;
    struct headers headers;
    if (!read_headers(methods->jvm, address, &headers))
        return methods->jvm->gone && cached && is_trusted(activity, cached) ? cached : NULL;
    *is_read = !cached || headers.fingerprint != cached->fingerprint ||
               (!is_unchallenged(activity, cached) && !is_trusted(activity, cached));
    struct method *method = *is_read ? read_method(methods, address, &headers, cached) : cached;
    if (method)
        method->checked_ns = activity->now_ns;
    return method;
}

/* A class that is loaded again often comes to lie exactly where it was, and nothing in it tells the
 * two apart. For another to have been there in between, both must have been unloaded. The same goes
 * for a class that is redefined, where that leaves its edition as it was. */
static bool may_have_been_away(struct methods *methods, const struct method *method)
{
    const struct activity *activity = methods->activity;
    if (activity->succeeded_twice_ns > method->ran_ns)
        return true;
    if (activity->unloaded_twice_ns <= method->ran_ns)
        return false;
    /* The loader's object may have moved within the batch. Its class is then only doubted. */
    jvm_begin_metadata_reads(methods->jvm, activity->batch);
    bool is_kept = loaders_keep_for_good(methods->loaders, method->loader, method->holder);
    jvm_end_metadata_reads(methods->jvm);
    return !is_kept;
}

/* Draws the conclusions from having read `method` for a sample at `time_ns`. */
static void note_read(struct methods *methods, struct method *method, uint64_t time_ns)
{
    struct activity *activity = methods->activity;
    /* An unloaded method lingers in memory, and nothing announces that memory's reuse. For a while,
     * leftovers in a frame that is being rebuilt may still lead to it. */
    bool may_linger = activity_unloaded_since(activity, time_ns - MIN(time_ns, LINGERING_NS));
    method->alive_epoch = may_linger ? 0 : activity->unloadings.epoch;
    /* What was read may be older than a change that this batch has noticed. */
    bool is_older = activity->successions.changed_ns >= activity->now_ns;
    method->succession_epoch = is_older ? 0 : activity->successions.epoch;
    if (method->in_place_from_ns < activity->now_ns && may_have_been_away(methods, method))
        method->in_place_from_ns = activity_time_ns(activity);
}

const struct method *methods_find(struct methods *methods, uint64_t address, uint64_t time_ns,
                                  bool recheck)
{
    struct activity *activity = methods->activity;
    struct method **slot = hash_map_find(&methods->by_address, &address);
    struct method *method = slot ? *slot : NULL;

    if (!method || !is_trusted(activity, method) ||
        (recheck && method->checked_ns != activity->now_ns)) {
        bool is_read = false;
        jvm_begin_metadata_reads(methods->jvm, activity->batch);
        method = check_method(methods, address, method, &is_read);
        jvm_end_metadata_reads(methods->jvm);
        if (!method)
            return NULL;
        if (is_read)
            note_read(methods, method, time_ns);
    }
    if (method->in_place_from_ns > time_ns && activity_replaced_since(activity, time_ns, false))
        return NULL;
    method->ran_ns = MAX(method->ran_ns, time_ns);
    return method;
}

const struct method *methods_find_unconfirmed(struct methods *methods, uint64_t address,
                                              uint64_t time_ns)
{
    const struct method *method = methods_find(methods, address, time_ns, true);
    if (!method)
        return NULL;
    /* A class that is not linked has not run: the JVM is loading it, and has yet to count it. */
    if (!method->pool_cache) {
        activity_note_succession(methods->activity);
        return NULL;
    }
    bool may_be_successor = method->in_place_from_ns > time_ns &&
                            activity_replaced_since(methods->activity, time_ns, true);
    return may_be_successor ? NULL : method;
}

uint32_t method_line(const struct method *method, uint32_t bytecode_index)
{
    size_t low = 0, high = method->lines.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (method->lines.items[middle].bytecode_index <= bytecode_index)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? method->lines.items[low - 1].line : 0;
}
