#include "symbolizer/formats/jfr/reader/metadata.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/jfr/reader/encoding.h"

/* The record holds a table of strings, then a tree of elements in which all text is an index into
 * that table:
 *
 *     root > metadata > class name= id= > field name= class= constantPool= dimension= */

enum { DEPTH_LIMIT = 16, FIELD_LIMIT = 4096 };

static const struct {
    const char *name;
    enum jfr_role role;
} roles[] = {
    {"startTime", JFR_START_TIME},
    {"duration", JFR_DURATION},
    {"eventThread", JFR_THREAD},
    {"sampledThread", JFR_THREAD},
    {"stackTrace", JFR_STACK},
    {"state", JFR_STATE},
    {"objectClass", JFR_CLASS},
    {"monitorClass", JFR_CLASS},
    {"parkedClass", JFR_CLASS},
    {"thrownClass", JFR_CLASS},
    {"samples", JFR_SAMPLES},
    {"lostSamples", JFR_SAMPLES},
    {"throwables", JFR_SAMPLES},
    {"timeSpan", JFR_TIME_SPAN},
    {"weight", JFR_WEIGHT},
    {"allocationSize", JFR_SIZE},
    {"size", JFR_SIZE},
    {"amount", JFR_SIZE},
    {"address", JFR_ADDRESS},
    {"tlabSize", JFR_TLAB_SIZE},
    {"samplingPeriod", JFR_PERIOD},
    {"id", JFR_ID},
    {"value", JFR_VALUE},
    {"javaArguments", JFR_JAVA_ARGUMENTS},
    {"cause", JFR_CAUSE},
    {"detail", JFR_DETAIL},
    {"operation", JFR_DETAIL},
    {"blamedThread", JFR_BLAMED_THREAD},
    {"caller", JFR_BLAMED_THREAD},
    {"blamedStackTrace", JFR_BLAMED_STACK},
    {"safepoint", JFR_AT_SAFEPOINT},
    {"safepointId", JFR_ID},
    {"truncated", JFR_TRUNCATED},
    {"frames", JFR_FRAMES},
    {"method", JFR_METHOD},
    {"lineNumber", JFR_LINE},
    {"type", JFR_TYPE},
    {"name", JFR_NAME},
    {"descriptor", JFR_DESCRIPTOR},
    {"modifiers", JFR_MODIFIERS},
    {"osName", JFR_OS_NAME},
    {"osThreadId", JFR_OS_THREAD_ID},
    {"javaName", JFR_JAVA_NAME},
    {"javaThreadId", JFR_JAVA_THREAD_ID},
    {"virtual", JFR_VIRTUAL},
    {"process", JFR_PROCESS},
    {"pid", JFR_PID},
    {"identity", JFR_IDENTITY},
    {"jvmStartTime", JFR_IDENTITY},
    {"host", JFR_HOST},
    {"cgroup", JFR_CGROUP},
    {"container", JFR_CONTAINER},
};

static const struct {
    const char *name;
    enum jfr_encoding encoding;
} primitives[] = {
    {"long", JFR_AS_VARINT}, {"int", JFR_AS_VARINT},    {"short", JFR_AS_VARINT},
    {"char", JFR_AS_VARINT}, {"byte", JFR_AS_BYTE},     {"boolean", JFR_AS_BYTE},
    {"float", JFR_AS_FLOAT}, {"double", JFR_AS_DOUBLE}, {"java.lang.String", JFR_AS_STRING},
};

struct parser {
    struct cursor cursor;
    struct jfr_metadata *metadata;
    VECTOR(const char *) strings;
    /* The element `metadata` was read to its end. What follows it may be cut off without harm. */
    bool has_all_types;
};

struct attributes {
    const char *name;
    uint64_t id;
    bool is_constant;
    bool is_array;
};

static void read_strings(struct parser *parser)
{
    struct string_table *table = parser->metadata->strings;
    struct buffer text = {0};
    for (uint64_t left = jfr_read_count(&parser->cursor); left && !parser->cursor.failed; left--) {
        uint64_t key;
        text.count = 0;
        jfr_read_string(&parser->cursor, &text, &key);
        uint32_t id = string_table_add(table, buffer_text(&text));
        vector_push(&parser->strings, string_table_text(table, id));
    }
    buffer_free(&text);
}

static const char *read_text(struct parser *parser)
{
    uint64_t index = jfr_read_varint(&parser->cursor);
    if (index < parser->strings.count)
        return parser->strings.items[index];
    cursor_fail(&parser->cursor);
    return "";
}

static struct attributes read_attributes(struct parser *parser)
{
    struct attributes attributes = {.name = ""};
    for (uint64_t left = jfr_read_count(&parser->cursor); left && !parser->cursor.failed; left--) {
        const char *key = read_text(parser);
        const char *value = read_text(parser);
        if (strcmp(key, "name") == 0)
            attributes.name = value;
        else if (strcmp(key, "id") == 0 || strcmp(key, "class") == 0)
            attributes.id = strtoull(value, NULL, 10);
        else if (strcmp(key, "constantPool") == 0)
            attributes.is_constant = strcmp(value, "false") != 0;
        else if (strcmp(key, "dimension") == 0)
            attributes.is_array = strcmp(value, "0") != 0;
    }
    return attributes;
}

bool jfr_metadata_add_type(struct jfr_metadata *metadata, const char *name, uint64_t id)
{
    struct jfr_type type = {
        .name = string_table_text(metadata->strings, string_table_add(metadata->strings, name))};
    for (size_t i = 0; i < ARRAY_COUNT(primitives); i++) {
        if (strcmp(type.name, primitives[i].name) == 0)
            type.encoding = primitives[i].encoding;
    }
    *(uint32_t *)hash_map_put(&metadata->index_by_id, &id, NULL) = metadata->types.count;
    vector_push(&metadata->types, type);
    return metadata->types.count <= JFR_TYPE_LIMIT;
}

bool jfr_metadata_add_field(struct jfr_metadata *metadata, const char *name, struct jfr_field field)
{
    struct jfr_type *owner = &metadata->types.items[metadata->types.count - 1];
    for (size_t i = 0; i < ARRAY_COUNT(roles) && !field.role; i++) {
        if (strcmp(name, roles[i].name) == 0)
            field.role = roles[i].role;
    }
    vector_push(&owner->fields, field);
    return owner->fields.count <= FIELD_LIMIT;
}

static void read_element(struct parser *parser, bool is_in_class, unsigned depth)
{
    if (depth > DEPTH_LIMIT)
        cursor_fail(&parser->cursor);
    const char *name = read_text(parser);
    struct attributes attributes = read_attributes(parser);
    bool is_class = strcmp(name, "class") == 0;
    bool is_field = is_in_class && strcmp(name, "field") == 0;
    const struct jfr_field field = {.type_id = attributes.id,
                                    .is_constant = attributes.is_constant,
                                    .is_array = attributes.is_array};
    if ((is_class && !jfr_metadata_add_type(parser->metadata, attributes.name, attributes.id)) ||
        (is_field && !jfr_metadata_add_field(parser->metadata, attributes.name, field)))
        cursor_fail(&parser->cursor);
    for (uint64_t left = jfr_read_count(&parser->cursor); left && !parser->cursor.failed; left--)
        read_element(parser, is_class, depth + 1);
    if (is_class || strcmp(name, "metadata") == 0)
        parser->has_all_types = !is_class && !parser->cursor.failed;
}

/* Returns false if a field's type is not declared. */
static bool link_fields(const struct jfr_metadata *metadata, struct jfr_type *type)
{
    type->is_all_varints = type->encoding == JFR_AS_FIELDS && type->fields.count > 0;
    for (size_t i = 0; i < type->fields.count; i++) {
        struct jfr_field *field = &type->fields.items[i];
        field->type = jfr_metadata_type(metadata, field->type_id);
        if (!field->type)
            return false;
        field->encoding = field->is_constant ? JFR_AS_VARINT : field->type->encoding;
        if (field->encoding != JFR_AS_VARINT || field->is_array)
            type->is_all_varints = false;
        /* Datadog appends fields that the user names. */
        if (type->roles[field->role])
            field->role = JFR_IGNORED;
        if (field->role)
            type->roles[field->role] = field;
    }
    return true;
}

bool jfr_metadata_link(struct jfr_metadata *metadata)
{
    bool has_fields = false;
    for (size_t i = 0; i < metadata->types.count; i++) {
        if (!link_fields(metadata, &metadata->types.items[i]))
            return false;
        has_fields |= metadata->types.items[i].fields.count > 0;
    }
    return has_fields;
}

struct jfr_metadata *jfr_metadata_new(void)
{
    struct jfr_metadata *metadata = memory_zeroed(1, sizeof(*metadata));
    metadata->index_by_id = HASH_MAP_OF(uint64_t, uint32_t);
    metadata->strings = string_table_new();
    return metadata;
}

struct jfr_metadata *jfr_metadata_parse(struct cursor record)
{
    struct jfr_metadata *metadata = jfr_metadata_new();
    struct parser parser = {.cursor = record, .metadata = metadata};
    /* Its time, duration and serial number. */
    jfr_skip_varints(&parser.cursor, 3);
    read_strings(&parser);
    read_element(&parser, false, 0);
    vector_free(&parser.strings);
    if (parser.has_all_types && jfr_metadata_link(metadata))
        return metadata;
    jfr_metadata_free(metadata);
    return NULL;
}

void jfr_metadata_free(struct jfr_metadata *metadata)
{
    if (!metadata)
        return;
    for (size_t i = 0; i < metadata->types.count; i++)
        vector_free(&metadata->types.items[i].fields);
    vector_free(&metadata->types);
    hash_map_free(&metadata->index_by_id);
    string_table_free(metadata->strings);
    free(metadata);
}

struct jfr_type *jfr_metadata_type(const struct jfr_metadata *metadata, uint64_t id)
{
    const uint32_t *index = hash_map_find(&metadata->index_by_id, &id);
    return index ? &metadata->types.items[*index] : NULL;
}
