#include "symbolizer/formats/jfr/reader/object.h"

#include "symbolizer/formats/jfr/reader/encoding.h"

/* Each value takes at least a byte and nests no deeper than this, which bounds the work. */
enum { NESTING_LIMIT = 16 };

static uint64_t read_field(struct cursor *cursor, const struct jfr_field *field, unsigned depth);

static uint64_t read_item(struct cursor *cursor, const struct jfr_type *type,
                          enum jfr_encoding encoding, unsigned depth)
{
    uint64_t offset = cursor->offset;
    uint64_t key;
    switch (encoding) {
    case JFR_AS_VARINT:
        return jfr_read_varint(cursor);
    case JFR_AS_BYTE:
        return cursor_u8(cursor);
    case JFR_AS_FLOAT:
        return cursor_big_endian(cursor, sizeof(float));
    case JFR_AS_DOUBLE:
        return cursor_big_endian(cursor, sizeof(double));
    case JFR_AS_STRING:
        jfr_read_string(cursor, NULL, &key);
        break;
    case JFR_AS_FIELDS:
        if (depth > NESTING_LIMIT || !type->fields.count)
            cursor_fail(cursor);
        for (size_t i = 0; i < type->fields.count && !cursor->failed; i++)
            read_field(cursor, &type->fields.items[i], depth + 1);
        break;
    }
    return offset;
}

static void skip_items(struct cursor *cursor, const struct jfr_type *type,
                       enum jfr_encoding encoding, uint64_t count, unsigned depth)
{
    if (encoding == JFR_AS_FIELDS && type->is_all_varints) {
        jfr_skip_varints(cursor, count * type->fields.count);
        return;
    }
    for (; count > 0 && !cursor->failed; count--)
        read_item(cursor, type, encoding, depth);
}

static uint64_t read_field(struct cursor *cursor, const struct jfr_field *field, unsigned depth)
{
    if (!field->is_array)
        return read_item(cursor, field->type, field->encoding, depth);
    uint64_t offset = cursor->offset;
    skip_items(cursor, field->type, field->encoding, jfr_read_count(cursor), depth);
    return offset;
}

void jfr_object_read_next(struct cursor *cursor, struct jfr_object *object)
{
    const struct jfr_field *fields = object->type->fields.items;
    size_t count = object->type->fields.count;
    if (object->type->is_all_varints) {
        /* A copy stays in registers. */
        struct cursor copy = *cursor;
        for (size_t i = 0; i < count && !copy.failed; i++)
            object->values[fields[i].role] = jfr_read_varint(&copy);
        *cursor = copy;
        return;
    }
    for (size_t i = 0; i < count && !cursor->failed; i++)
        object->values[fields[i].role] = read_field(cursor, &fields[i], 0);
}

void jfr_object_read(struct cursor *cursor, const struct jfr_type *type, struct jfr_object *object)
{
    *object = (struct jfr_object){.type = type};
    jfr_object_read_next(cursor, object);
}

void jfr_object_peek(struct cursor cursor, const struct jfr_type *type, struct jfr_object *object)
{
    *object = (struct jfr_object){.type = type};
    for (size_t i = 0; i < type->fields.count; i++) {
        const struct jfr_field *field = &type->fields.items[i];
        bool is_left = field->is_array && i + 1 == type->fields.count;
        object->values[field->role] = is_left ? cursor.offset : read_field(&cursor, field, 0);
    }
}

void jfr_object_skip(struct cursor *cursor, const struct jfr_type *type, uint64_t count)
{
    skip_items(cursor, type, type->encoding, count, 0);
}

static bool is_plain(const struct jfr_field *field, enum jfr_encoding encoding)
{
    return field && field->encoding == encoding && !field->is_array && !field->is_constant;
}

uint64_t jfr_object_amount(const struct jfr_object *object, enum jfr_role role)
{
    uint64_t value = object->values[role];
    return is_plain(object->type->roles[role], JFR_AS_VARINT) && value <= INT64_MAX ? value : 0;
}

double jfr_object_real(const struct jfr_object *object, enum jfr_role role)
{
    if (!is_plain(object->type->roles[role], JFR_AS_FLOAT))
        return (double)jfr_object_amount(object, role);
    uint32_t bits = (uint32_t)object->values[role];
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value > 0 ? value : 0;
}
