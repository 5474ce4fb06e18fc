#include "symbolizer/formats/jfr/reader/old/old_metadata.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/jfr/jfr_format.h"

/* The record lists producers, such as the JVM and the class library. Each has its own structures,
 * to which its events and pools refer by their place in its list. */
struct parser {
    struct cursor cursor;
    struct jfr_old_metadata *metadata;
    /* Those of the producer in hand. */
    size_t first_structure;
    uint64_t structure_count;
};

uint64_t jfr_old_read_number(struct cursor *cursor, enum jfr_old_form form)
{
    /* A boolean; signed and unsigned integers of each size; a float and a double. */
    static const uint8_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    if (form < ARRAY_COUNT(sizes))
        return cursor_big_endian(cursor, sizes[form]);
    cursor_fail(cursor);
    return 0;
}

static uint32_t read_u4(struct parser *parser)
{
    return (uint32_t)cursor_big_endian(&parser->cursor, 4);
}

static const char *read_text(struct parser *parser)
{
    struct string_table *strings = parser->metadata->strings;
    struct cursor text = cursor_slice(&parser->cursor, cursor_big_endian(&parser->cursor, 2));
    if (!text.size)
        return "";
    return string_table_text(strings,
                             string_table_add_bytes(strings, (const char *)text.start, text.size));
}

static void skip_texts(struct parser *parser, uint32_t count)
{
    for (; count > 0 && !parser->cursor.failed; count--)
        cursor_bytes(&parser->cursor, cursor_big_endian(&parser->cursor, 2));
}

static size_t find_structure(struct parser *parser, uint32_t place)
{
    if (place >= parser->structure_count)
        cursor_fail(&parser->cursor);
    return parser->first_structure + place;
}

static struct jfr_old_field read_field(struct parser *parser)
{
    struct jfr_old_field field = {.name = read_text(parser)};
    /* Its label and description, and whether it names another thread's part in the event. */
    skip_texts(parser, 2);
    cursor_u8(&parser->cursor);
    uint32_t form = cursor_u8(&parser->cursor);
    field.pool = read_u4(parser);
    uint32_t inner = read_u4(parser);
    read_u4(parser);
    field.is_array = form == JFR_OLD_ARRAY || form == JFR_OLD_STRUCT_ARRAY;
    if (form == JFR_OLD_STRUCT || form == JFR_OLD_STRUCT_ARRAY) {
        field.form = JFR_OLD_STRUCT;
        field.structure = find_structure(parser, inner);
        return field;
    }
    field.form = field.is_array ? inner : form;
    if (field.form > JFR_OLD_UTF16)
        cursor_fail(&parser->cursor);
    return field;
}

static void read_structure(struct parser *parser)
{
    struct jfr_old_structure structure = {0};
    for (uint32_t left = read_u4(parser); left > 0 && !parser->cursor.failed; left--)
        vector_push(&structure.fields, read_field(parser));
    vector_push(&parser->metadata->structures, structure);
}

static void read_event(struct parser *parser)
{
    uint32_t id = read_u4(parser);
    skip_texts(parser, 2);
    struct jfr_old_event event = {.path = read_text(parser)};
    event.has_start = cursor_u8(&parser->cursor);
    event.has_thread = cursor_u8(&parser->cursor);
    event.has_stack = cursor_u8(&parser->cursor);
    /* Whether it is periodic. */
    cursor_u8(&parser->cursor);
    event.structure = find_structure(parser, read_u4(parser));
    read_u4(parser);
    *(struct jfr_old_event *)hash_map_put(&parser->metadata->events, &id, NULL) = event;
}

static void read_pool(struct parser *parser)
{
    uint32_t id = read_u4(parser);
    skip_texts(parser, 2);
    struct jfr_old_pool pool = {.key_form = cursor_u8(&parser->cursor)};
    pool.structure = find_structure(parser, read_u4(parser));
    *(struct jfr_old_pool *)hash_map_put(&parser->metadata->pools, &id, NULL) = pool;
}

static void read_list(struct parser *parser, uint64_t count, void (*read_item)(struct parser *))
{
    for (; count > 0 && !parser->cursor.failed; count--)
        read_item(parser);
}

static void read_producer(struct parser *parser)
{
    /* Its id, name, description and URI, then the names of its relations. */
    read_u4(parser);
    skip_texts(parser, 3);
    skip_texts(parser, read_u4(parser));
    parser->first_structure = parser->metadata->structures.count;
    parser->structure_count = read_u4(parser);
    read_list(parser, parser->structure_count, read_structure);
    read_list(parser, read_u4(parser), read_event);
    read_list(parser, read_u4(parser), read_pool);
}

bool jfr_old_metadata_parse(struct cursor record, struct jfr_old_metadata *metadata)
{
    *metadata = (struct jfr_old_metadata){.events = HASH_MAP_OF(uint32_t, struct jfr_old_event),
                                          .pools = HASH_MAP_OF(uint32_t, struct jfr_old_pool),
                                          .strings = string_table_new()};
    struct parser parser = {.cursor = record, .metadata = metadata};
    if (read_u4(&parser) != JFR_METADATA_ID)
        return false;
    read_list(&parser, read_u4(&parser), read_producer);
    uint64_t *const numbers[] = {&metadata->start_ms, &metadata->end_ms, &metadata->start_ticks,
                                 &metadata->ticks_per_second, &metadata->last_checkpoint_offset};
    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        *numbers[i] = cursor_big_endian(&parser.cursor, 8);
    return !parser.cursor.failed && metadata->ticks_per_second;
}

void jfr_old_metadata_free(struct jfr_old_metadata *metadata)
{
    for (size_t i = 0; i < metadata->structures.count; i++)
        vector_free(&metadata->structures.items[i].fields);
    vector_free(&metadata->structures);
    hash_map_free(&metadata->events);
    hash_map_free(&metadata->pools);
    string_table_free(metadata->strings);
}
