#include "symbolizer/formats/jfr/reader/old/old_values.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/formats/jfr/jfr_format.h"
#include "symbolizer/formats/jfr/reader/old/old_types.h"
#include "symbolizer/formats/jfr/writer/encoding.h"

/* Each value takes at least a byte and nests no deeper than this, which bounds the work. */
enum { NESTING_LIMIT = 8 };

struct copy {
    const struct jfr_old_values *values;
    struct cursor *cursor;
    uint64_t ticks;
    struct buffer *out;
};

static int compare_constants(const void *left, const void *right)
{
    const struct jfr_old_constant *one = left, *other = right;
    if (one->pool != other->pool)
        return one->pool < other->pool ? -1 : 1;
    if (one->key != other->key)
        return one->key < other->key ? -1 : 1;
    return (one->ticks > other->ticks) - (one->ticks < other->ticks);
}

/* A constant's new key is its index plus 1. One that is missing gets a key that no pool has. */
static uint64_t new_key(const struct jfr_old_values *values, uint32_t pool, uint64_t key,
                        uint64_t ticks)
{
    const struct jfr_old_constant *all = values->constants.items;
    const struct jfr_old_constant wanted = {.pool = pool, .key = key, .ticks = ticks};
    size_t count = values->constants.count;
    size_t next = search_first(i, count, compare_constants(&all[i], &wanted) >= 0);
    if (next < count && all[next].pool == pool && all[next].key == key)
        return next + 1;
    if (next > 0 && all[next - 1].pool == pool && all[next - 1].key == key)
        return next;
    return key ? count + 1 : 0;
}

static void copy_text(struct cursor *cursor, enum jfr_old_form form, struct buffer *out)
{
    bool is_wide = form == JFR_OLD_UTF16;
    uint64_t length = cursor_big_endian(cursor, is_wide ? 4 : 2);
    struct cursor text = cursor_slice(cursor, is_wide ? 2 * length : length);
    if (!out || text.failed)
        return;
    buffer_add_u8(out, is_wide ? JFR_STRING_UTF16 : JFR_STRING_UTF8);
    jfr_add_varint(out, length);
    if (!is_wide)
        buffer_add(out, text.start, text.size);
    while (is_wide && cursor_left(&text))
        jfr_add_varint(out, cursor_big_endian(&text, 2));
}

static void copy_structure(const struct copy *copy, size_t index, unsigned depth);

static void copy_item(const struct copy *copy, const struct jfr_old_field *field, unsigned depth)
{
    if (field->form == JFR_OLD_STRUCT) {
        const struct jfr_old_metadata *metadata = copy->values->metadata;
        if (depth > NESTING_LIMIT || !metadata->structures.items[field->structure].fields.count)
            cursor_fail(copy->cursor);
        copy_structure(copy, field->structure, depth + 1);
    } else if (field->form >= JFR_OLD_UTF8) {
        copy_text(copy->cursor, field->form, copy->out);
    } else {
        uint64_t number = jfr_old_read_number(copy->cursor, field->form);
        if (copy->out && hash_map_find(&copy->values->metadata->pools, &field->pool))
            number = new_key(copy->values, field->pool, number, copy->ticks);
        if (copy->out)
            jfr_add_varint(copy->out, number);
    }
}

static void copy_field(const struct copy *copy, const struct jfr_old_field *field, unsigned depth)
{
    uint64_t count = field->is_array ? cursor_big_endian(copy->cursor, 4) : 1;
    if (field->is_array && copy->out)
        jfr_add_varint(copy->out, count);
    for (; count > 0 && !copy->cursor->failed; count--)
        copy_item(copy, field, depth);
}

static void copy_structure(const struct copy *copy, size_t index, unsigned depth)
{
    const struct jfr_old_structure *structure = &copy->values->metadata->structures.items[index];
    for (size_t i = 0; i < structure->fields.count && !copy->cursor->failed; i++)
        copy_field(copy, &structure->fields.items[i], depth);
}

void jfr_old_copy_field(const struct jfr_old_values *values, struct cursor *cursor,
                        const struct jfr_old_field *field, uint64_t ticks, struct buffer *out)
{
    copy_field(&(struct copy){values, cursor, ticks, out}, field, 0);
}

void jfr_old_copy_structure(const struct jfr_old_values *values, struct cursor *cursor,
                            size_t structure, uint64_t ticks, struct buffer *out)
{
    copy_structure(&(struct copy){values, cursor, ticks, out}, structure, 0);
}

/* Moves the cursor to the field of this name, unless that is an array. NULL if there is none. */
static const struct jfr_old_field *seek_field(const struct jfr_old_values *values,
                                              struct cursor *cursor, size_t index, const char *name)
{
    const struct jfr_old_structure *structure = &values->metadata->structures.items[index];
    for (size_t i = 0; i < structure->fields.count && !cursor->failed; i++) {
        const struct jfr_old_field *field = &structure->fields.items[i];
        if (!field->is_array && strcmp(field->name, name) == 0)
            return field;
        jfr_old_copy_field(values, cursor, field, 0, NULL);
    }
    return NULL;
}

uint64_t jfr_old_find_number(const struct jfr_old_values *values, struct cursor cursor,
                             size_t structure, const char *name)
{
    const struct jfr_old_field *field = seek_field(values, &cursor, structure, name);
    return field ? jfr_old_read_number(&cursor, field->form) : 0;
}

void jfr_old_values_index(struct jfr_old_values *values, struct cursor *cursor, uint64_t ticks)
{
    while (cursor_left(cursor)) {
        uint32_t id = (uint32_t)cursor_big_endian(cursor, 4);
        const struct jfr_old_pool *pool = hash_map_find(&values->metadata->pools, &id);
        if (!pool) {
            cursor_fail(cursor);
            return;
        }
        for (uint64_t left = cursor_big_endian(cursor, 4); left > 0 && !cursor->failed; left--) {
            uint64_t key = jfr_old_read_number(cursor, pool->key_form);
            const struct jfr_old_constant constant = {id, (uint32_t)cursor->offset, key, ticks};
            jfr_old_copy_structure(values, cursor, pool->structure, ticks, NULL);
            if (!cursor->failed)
                vector_push(&values->constants, constant);
        }
    }
}

/* Returns its structure. */
static size_t seek_constant(const struct jfr_old_values *values,
                            const struct jfr_old_constant *constant, struct cursor *cursor)
{
    const struct jfr_old_pool *pool = hash_map_find(&values->metadata->pools, &constant->pool);
    *cursor = values->chunk;
    cursor_seek(cursor, constant->offset);
    return pool->structure;
}

/* A Java thread is a constant of its own, whose key is its Java id. Returns those ids by the new
 * keys of the system's threads, for the caller to free. */
static uint64_t *find_java_ids(const struct jfr_old_values *values)
{
    uint64_t *ids = memory_zeroed(values->constants.count + 2, sizeof(*ids));
    for (size_t i = 0; i < values->constants.count; i++) {
        const struct jfr_old_constant *constant = &values->constants.items[i];
        if (constant->pool != JFR_OLD_JAVA_THREADS)
            continue;
        struct cursor cursor;
        size_t structure = seek_constant(values, constant, &cursor);
        uint64_t tid = jfr_old_find_number(values, cursor, structure, "thread");
        ids[new_key(values, JFR_OLD_THREADS, tid, constant->ticks)] = constant->key;
    }
    return ids;
}

/* Null unless the thread at `cursor` has one. */
static void add_thread_name(const struct jfr_old_values *values, struct cursor cursor,
                            size_t structure, bool is_wanted, struct buffer *out)
{
    const struct jfr_old_field *field = seek_field(values, &cursor, structure, "name");
    if (is_wanted && field && (field->form == JFR_OLD_UTF8 || field->form == JFR_OLD_UTF16))
        copy_text(&cursor, field->form, out);
    else
        jfr_add_string(out, NULL);
}

static void add_constant(const struct jfr_old_values *values,
                         const struct jfr_old_constant *constant, uint64_t java_id,
                         struct buffer *out)
{
    struct cursor cursor;
    size_t structure = seek_constant(values, constant, &cursor);
    if (constant->pool != JFR_OLD_THREADS) {
        jfr_old_copy_structure(values, &cursor, structure, constant->ticks, out);
        return;
    }
    add_thread_name(values, cursor, structure, true, out);
    jfr_add_varint(out, constant->key);
    add_thread_name(values, cursor, structure, java_id != 0, out);
    jfr_add_varint(out, java_id);
}

void jfr_old_values_add_pools(struct jfr_old_values *values, struct buffer *out)
{
    vector_sort(&values->constants, compare_constants);
    const struct jfr_old_constant *all = values->constants.items;
    size_t count = values->constants.count, pool_count = 0;
    for (size_t i = 0; i < count; i++)
        pool_count += i == 0 || all[i].pool != all[i - 1].pool;
    jfr_add_varint(out, pool_count);
    uint64_t *java_ids = find_java_ids(values);
    for (size_t i = 0; i < count;) {
        uint32_t pool = all[i].pool;
        size_t end = search_first(j, count, all[j].pool > pool);
        jfr_add_varint(out, jfr_old_type_id(JFR_OLD_POOL_TYPES, pool));
        jfr_add_varint(out, end - i);
        for (; i < end; i++) {
            jfr_add_varint(out, i + 1);
            add_constant(values, &all[i], java_ids[i + 1], out);
        }
    }
    free(java_ids);
}
