#include "symbolizer/formats/otlp/otlp_dictionary.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/build_ids.h"
#include "symbolizer/report/protobuf_stream.h"

#include <string.h>

/* Field numbers, by message. */
enum table_field {
    MAPPINGS = 1,
    LOCATIONS,
    FUNCTIONS,
    LINKS,
    STRINGS,
    ATTRIBUTES,
    STACKS,
    FIELD_END
};
enum { MAPPING_FILENAME = 4, MAPPING_ATTRIBUTES = 5 };
enum { LOCATION_MAPPING = 1, LOCATION_LINE = 3, LOCATION_ATTRIBUTES = 4 };
enum { LINE_FUNCTION = 1, LINE_LINE = 2 };
enum { FUNCTION_NAME = 1, FUNCTION_FILENAME = 3 };
enum { LINK_TRACE_ID = 1, LINK_SPAN_ID = 2 };
/* The same in KeyValue and in KeyValueAndUnit. */
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE = 2 };
enum { VALUE_STRING = 1, VALUE_INT = 3 };
enum { STACK_LOCATIONS = 1 };

enum { TRACE_ID_BYTES = 16, SPAN_ID_BYTES = 8 };

/* The profile's id of a frame or a stack. Processes may share it and yet have other files. */
struct built_id {
    uint32_t id;
    uint32_t build_ids;
};

struct otlp_dictionary {
    const struct report *report;
    /* By field. Each entry is kept as its encoded bytes, so equal ones are found to be. */
    struct string_table *entries[FIELD_END];
    VECTOR(size_t) sizes[FIELD_END];
    /* From struct built_id to an index. */
    struct hash_map locations, stacks;
};

/* Empties `entry`. One without any bytes is the table's first. */
static uint32_t move_entry(struct otlp_dictionary *dictionary, enum table_field table,
                           struct buffer *entry)
{
    uint32_t index =
        string_table_add_bytes(dictionary->entries[table], buffer_text(entry), entry->count);
    if (index == dictionary->sizes[table].count)
        vector_push(&dictionary->sizes[table], entry->count);
    buffer_free(entry);
    return index;
}

struct otlp_dictionary *otlp_dictionary_new(const struct report *report)
{
    struct otlp_dictionary *dictionary = memory_zeroed(1, sizeof(*dictionary));
    dictionary->report = report;
    dictionary->locations = dictionary->stacks = HASH_MAP_OF(struct built_id, uint32_t);
    for (enum table_field table = MAPPINGS; table < FIELD_END; table++) {
        dictionary->entries[table] = string_table_new();
        vector_push(&dictionary->sizes[table], 0);
    }
    return dictionary;
}

void otlp_dictionary_free(struct otlp_dictionary *dictionary)
{
    if (!dictionary)
        return;
    for (enum table_field table = MAPPINGS; table < FIELD_END; table++) {
        string_table_free(dictionary->entries[table]);
        vector_free(&dictionary->sizes[table]);
    }
    hash_map_free(&dictionary->locations);
    hash_map_free(&dictionary->stacks);
    free(dictionary);
}

/* Returns false unless `digits` are that many bytes. NULL gives zeros. */
static bool add_id(struct buffer *link, unsigned field, const char *digits, size_t size)
{
    if (digits && (strlen(digits) != 2 * size || digits[strspn(digits, "0123456789abcdefABCDEF")]))
        return false;
    struct buffer id = {0};
    for (size_t i = 0; i < size; i++)
        buffer_add_u8(
            &id,
            digits ? (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16) : 0);
    protobuf_move(link, field, &id);
    buffer_free(&id);
    return true;
}

void otlp_dictionary_encode(const struct otlp_dictionary *dictionary, struct buffer *out)
{
    struct buffer entry = {0};
    for (enum table_field table = MAPPINGS; table < FIELD_END; table++) {
        for (uint32_t i = 0; i < dictionary->sizes[table].count; i++) {
            buffer_add(&entry, string_table_text(dictionary->entries[table], i),
                       dictionary->sizes[table].items[i]);
            /* Some decoders take only ids of the full length. */
            if (table == LINKS && i == 0) {
                add_id(&entry, LINK_TRACE_ID, NULL, TRACE_ID_BYTES);
                add_id(&entry, LINK_SPAN_ID, NULL, SPAN_ID_BYTES);
            }
            protobuf_move(out, table, &entry);
        }
    }
    buffer_free(&entry);
}

uint32_t otlp_string(struct otlp_dictionary *dictionary, const char *text)
{
    struct buffer entry = {0};
    text_add_printable(&entry, text);
    return move_entry(dictionary, STRINGS, &entry);
}

uint32_t otlp_link(struct otlp_dictionary *dictionary, const char *trace_id, const char *span_id)
{
    struct buffer entry = {0};
    if (!add_id(&entry, LINK_TRACE_ID, trace_id, TRACE_ID_BYTES) ||
        !add_id(&entry, LINK_SPAN_ID, span_id, SPAN_ID_BYTES))
        entry.count = 0;
    return move_entry(dictionary, LINKS, &entry);
}

void otlp_add_text(struct buffer *message, unsigned field, const char *text)
{
    struct buffer printable = {0};
    text_add_printable(&printable, text);
    protobuf_move(message, field, &printable);
    buffer_free(&printable);
}

static bool is_none(struct otlp_value value)
{
    return value.text ? !*value.text : !value.number;
}

static void add_value(struct buffer *attribute, struct otlp_value value)
{
    struct buffer any = {0};
    if (value.text)
        otlp_add_text(&any, VALUE_STRING, value.text);
    else
        protobuf_add_number(&any, VALUE_INT, value.number);
    protobuf_move(attribute, ATTRIBUTE_VALUE, &any);
    buffer_free(&any);
}

uint32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key,
                        struct otlp_value value)
{
    if (is_none(value))
        return 0;
    struct buffer entry = {0};
    protobuf_add_number(&entry, ATTRIBUTE_KEY, otlp_string(dictionary, key));
    add_value(&entry, value);
    return move_entry(dictionary, ATTRIBUTES, &entry);
}

void otlp_add_key_value(struct buffer *message, unsigned field, const char *key,
                        struct otlp_value value)
{
    if (is_none(value))
        return;
    struct buffer pair = {0};
    otlp_add_text(&pair, ATTRIBUTE_KEY, key);
    add_value(&pair, value);
    protobuf_move(message, field, &pair);
    buffer_free(&pair);
}

static uint32_t add_function(struct otlp_dictionary *dictionary, const char *name, const char *file)
{
    struct buffer entry = {0};
    protobuf_add_number(&entry, FUNCTION_NAME, otlp_string(dictionary, name));
    protobuf_add_number(&entry, FUNCTION_FILENAME, otlp_string(dictionary, file));
    return move_entry(dictionary, FUNCTIONS, &entry);
}

struct location {
    uint32_t function;
    uint32_t line;
    /* Any may be empty. */
    const char *library;
    const char *build_id;
    const char *type;
};

static uint32_t add_location(struct otlp_dictionary *dictionary, struct location location)
{
    struct buffer entry = {0}, part = {0};
    protobuf_add_number(&part, MAPPING_FILENAME, otlp_string(dictionary, location.library));
    protobuf_add_number(&part, MAPPING_ATTRIBUTES,
                        otlp_attribute(dictionary, "process.executable.build_id.gnu",
                                       (struct otlp_value){.text = location.build_id}));
    protobuf_add_number(&entry, LOCATION_MAPPING, move_entry(dictionary, MAPPINGS, &part));
    protobuf_add_number(&part, LINE_FUNCTION, location.function);
    protobuf_add_number(&part, LINE_LINE, location.line);
    protobuf_move(&entry, LOCATION_LINE, &part);
    protobuf_add_number(&entry, LOCATION_ATTRIBUTES,
                        otlp_attribute(dictionary, "profile.frame.type",
                                       (struct otlp_value){.text = location.type}));
    buffer_free(&part);
    return move_entry(dictionary, LOCATIONS, &entry);
}

static uint32_t frame_location(struct otlp_dictionary *dictionary, uint32_t id, uint32_t build_ids)
{
    const struct report *report = dictionary->report;
    const struct profile *profile = report->source.profile;
    const struct profile_frame *frame = &profile->frames.items[id];
    const struct built_id key = {id, frame->kind == FRAME_NATIVE ? build_ids : 0};
    uint32_t *index = hash_map_put(&dictionary->locations, &key, NULL);
    if (*index)
        return *index;
    const struct profile_function *function = &profile->functions.items[frame->function];
    const char *library = frame->kind == FRAME_NATIVE ? profile_text(profile, function->owner) : "";
    char *build_id = build_ids_find(profile_text(profile, key.build_ids), library);
    const struct location location = {
        .function =
            add_function(dictionary, report_name(report, naming_frame(report->source.naming, id)),
                         profile_text(profile, function->source_file)),
        .line = frame->line,
        .library = library,
        .build_id = build_id,
        .type = frame_kind_is_java(frame->kind) ? "jvm"
                : frame->kind == FRAME_NATIVE   ? "native"
                : frame->kind == FRAME_KERNEL   ? "kernel"
                                                : "",
    };
    *index = add_location(dictionary, location);
    free(build_id);
    return *index;
}

uint32_t otlp_stack(struct otlp_dictionary *dictionary, uint32_t stack, uint32_t build_ids)
{
    const struct built_id key = {stack, build_ids};
    uint32_t *index = hash_map_put(&dictionary->stacks, &key, NULL);
    if (*index)
        return *index;
    const struct profile_stack *stacks = dictionary->report->source.profile->stacks.items;
    struct buffer list = {0}, entry = {0};
    if (stack == PROFILE_EMPTY_STACK)
        buffer_add_varint(
            &list, add_location(dictionary,
                                (struct location){add_function(dictionary, FRAME_NAME_NO_STACK, ""),
                                                  0, "", "", ""}));
    for (; stack != PROFILE_EMPTY_STACK; stack = stacks[stack].parent)
        buffer_add_varint(&list, frame_location(dictionary, stacks[stack].frame, build_ids));
    protobuf_move(&entry, STACK_LOCATIONS, &list);
    buffer_free(&list);
    *index = move_entry(dictionary, STACKS, &entry);
    return *index;
}
