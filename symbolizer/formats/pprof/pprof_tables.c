#include "symbolizer/formats/pprof/pprof_tables.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/pprof/pprof_fields.h"
#include "symbolizer/formats/pprof/protobuf_fields.h"
#include "symbolizer/reading/frame_text.h"

#include <inttypes.h>

/* Longer text is cut. */
enum { TEXT_LIMIT = 65535 };

/* A mapping, a function or a location. Each is decoded once, when first asked for. */
struct entry {
    struct cursor message;
    bool is_resolved;
    union {
        struct protobuf_numbers mapping;
        /* Without a line; its `function` may be PPROF_MISSING. */
        struct profile_frame frame;
        struct pprof_location location;
    };
};

static void add_entry(struct pprof_tables *tables, struct hash_map *table, struct cursor message)
{
    /* All three have their id in the same field. */
    struct protobuf_numbers numbers = protobuf_read_numbers(message);
    if (numbers.is_damaged)
        return;
    bool is_new;
    *(struct entry *)hash_map_put(table, &numbers.of[LOCATION_ID], &is_new) =
        (struct entry){.message = message, .mapping = numbers};
    tables->has_twins |= !is_new;
}

static void add_text(struct pprof_tables *tables, struct cursor text)
{
    size_t length = text.size < TEXT_LIMIT ? text.size : TEXT_LIMIT;
    const char *start = length ? (const char *)text.start : "";
    vector_push(&tables->texts,
                string_table_add_bytes(tables->profile->strings, start, strnlen(start, length)));
}

void pprof_tables_read(struct pprof_tables *tables, struct cursor file, struct profile *profile)
{
    *tables = (struct pprof_tables){.profile = profile};
    tables->mappings = tables->functions = tables->locations = HASH_MAP_OF(uint64_t, struct entry);
    for (struct protobuf_field field; protobuf_next(&file, &field);) {
        tables->whole_size = file.offset;
        if (!field.has_bytes && field.number < ARRAY_COUNT(tables->numbers))
            tables->numbers[field.number] = field.value;
        else if (field.number == PROFILE_SAMPLE_TYPE)
            vector_push(&tables->sample_types, field.bytes);
        else if (field.number == PROFILE_PERIOD_TYPE)
            tables->period_type = field.bytes;
        else if (field.number == PROFILE_STRING_TABLE)
            add_text(tables, field.bytes);
        else if (field.number == PROFILE_MAPPING)
            add_entry(tables, &tables->mappings, field.bytes);
        else if (field.number == PROFILE_FUNCTION)
            add_entry(tables, &tables->functions, field.bytes);
        else if (field.number == PROFILE_LOCATION)
            add_entry(tables, &tables->locations, field.bytes);
    }
}

void pprof_tables_free(struct pprof_tables *tables)
{
    vector_free(&tables->sample_types);
    vector_free(&tables->frames);
    vector_free(&tables->texts);
    hash_map_free(&tables->mappings);
    hash_map_free(&tables->functions);
    hash_map_free(&tables->locations);
}

const char *pprof_text(const struct pprof_tables *tables, uint64_t index)
{
    if (index >= tables->texts.count)
        return index ? NULL : "";
    return profile_text(tables->profile, tables->texts.items[index]);
}

/* The source file knows better than the form of the name. */
static enum frame_kind correct_kind(enum frame_kind kind, const char *file)
{
    static const char *const jvm_endings[] = {".java", ".kt", ".scala", ".groovy", ".clj"};
    for (size_t i = 0; kind == FRAME_UNKNOWN && i < ARRAY_COUNT(jvm_endings); i++) {
        if (text_ends_with(file, jvm_endings[i]))
            return FRAME_JAVA;
    }
    return text_ends_with(file, ".go") ? FRAME_NATIVE : kind;
}

static struct profile_frame read_function(struct pprof_tables *tables, struct cursor message)
{
    struct protobuf_numbers numbers = protobuf_read_numbers(message);
    const char *name =
        pprof_text(tables, numbers.of[FUNCTION_NAME] ?: numbers.of[FUNCTION_SYSTEM_NAME]);
    const char *file = pprof_text(tables, numbers.of[FUNCTION_FILENAME]);
    if (!name || !file)
        return (struct profile_frame){.function = PPROF_MISSING};
    char *text = memory_copy_text(name);
    enum frame_kind kind = correct_kind(frame_text_take_kind(text), file);
    struct profile_function function = frame_text_function(tables->profile, text, kind);
    function.source_file = profile_add_text(tables->profile, file);
    free(text);
    return (struct profile_frame){profile_add_function(tables->profile, function), .kind = kind};
}

static uint32_t read_line(struct pprof_tables *tables, struct cursor message)
{
    struct protobuf_numbers numbers = protobuf_read_numbers(message);
    struct entry *function = hash_map_find(&tables->functions, &numbers.of[LINE_FUNCTION_ID]);
    if (!function || numbers.is_damaged)
        return PPROF_MISSING;
    if (!function->is_resolved)
        function->frame = read_function(tables, function->message);
    function->is_resolved = true;
    struct profile_frame frame = function->frame;
    frame.line = numbers.of[LINE_LINE] <= INT32_MAX ? (uint32_t)numbers.of[LINE_LINE] : 0;
    return frame.function == PPROF_MISSING ? PPROF_MISSING
                                           : profile_add_frame(tables->profile, frame);
}

/* `libfoo.so+0x1a2b`, or the bare address if no file is known. */
static uint32_t name_address(struct pprof_tables *tables, struct cursor location)
{
    struct protobuf_numbers numbers = protobuf_read_numbers(location);
    uint64_t address = numbers.of[LOCATION_ADDRESS];
    const struct entry *entry = hash_map_find(&tables->mappings, &numbers.of[LOCATION_MAPPING_ID]);
    const char *file = entry ? pprof_text(tables, entry->mapping.of[MAPPING_FILENAME]) : "";
    if (!file)
        return PPROF_MISSING;
    if (*file)
        address += entry->mapping.of[MAPPING_FILE_OFFSET] - entry->mapping.of[MAPPING_MEMORY_START];
    char *name =
        memory_format("%.255s%s0x%" PRIx64, text_base_name(file), *file ? "+" : "", address);
    uint32_t frame = profile_add_named_frame(tables->profile, name, FRAME_NATIVE);
    free(name);
    return frame;
}

static struct pprof_location read_location(struct pprof_tables *tables, struct cursor message)
{
    struct pprof_location location = {.first = (uint32_t)tables->frames.count};
    struct cursor fields = message;
    for (struct protobuf_field field; protobuf_next(&fields, &field);) {
        if (field.number == LOCATION_LINE)
            vector_push(&tables->frames, read_line(tables, field.bytes));
    }
    if (tables->frames.count == location.first)
        vector_push(&tables->frames, name_address(tables, message));
    location.count = (uint32_t)tables->frames.count - location.first;
    bool is_whole = location.count <= PPROF_MOST_LINES_IN_LOCATION;
    for (size_t i = location.first; i < tables->frames.count; i++)
        is_whole &= tables->frames.items[i] != PPROF_MISSING;
    return is_whole ? location : (struct pprof_location){.count = PPROF_MISSING};
}

struct pprof_location pprof_location(struct pprof_tables *tables, uint64_t id)
{
    struct entry *entry = hash_map_find(&tables->locations, &id);
    if (!entry)
        return (struct pprof_location){.count = PPROF_MISSING};
    if (!entry->is_resolved)
        entry->location = read_location(tables, entry->message);
    entry->is_resolved = true;
    return entry->location;
}
