#include "symbolizer/hotspot/layout/layout.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/string_table.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/hotspot/layout/jvm.h"

#include <errno.h>
#include <stdio.h>

enum {
    SPELLING_LIMIT = 4,
    NAME_BYTES = 96,
    ROW_BYTES_LIMIT = 128,
    ROW_LIMIT = 8192,
    /* Every HotSpot has several times as many fields, once its loader has filled them in. */
    ROWS_OF_A_LOADED_TABLE = 200,
};

static const struct wanted {
    bool required;
    const char *spellings[SPELLING_LIMIT];
} WANTED[FIELD_COUNT] = {
#define LAYOUT_WANTED(name, required, ...) {required, {__VA_ARGS__}},
    LAYOUT_ROWS(LAYOUT_WANTED)
#undef LAYOUT_WANTED
};

/* A JVM has all of one side of each of these, or all of the other. */
static const struct choice {
    enum field either[2];
    enum field otherwise[2];
} CHOICES[] = {
    {{FIELD_CODE_HEAP, FIELD_CODE_HEAP}, {FIELD_CODE_HEAPS, FIELD_CODE_HEAPS}},
    {{FIELD_NMETHOD_DEOPT_ENTRY, FIELD_NMETHOD_DEOPT_ENTRY},
     {FIELD_NMETHOD_DEOPT, FIELD_NMETHOD_DEOPT}},
    {{FIELD_NMETHOD_DEPENDENCIES, FIELD_NMETHOD_METADATA},
     {FIELD_NMETHOD_IMMUTABLE, FIELD_NMETHOD_IMMUTABLE_SIZE}},
    {{FIELD_NMETHOD_METADATA, FIELD_NMETHOD_METADATA},
     {FIELD_BLOB_MUTABLE, FIELD_BLOB_RELOCATION_SIZE}},
};

enum column { COLUMN_NAME, COLUMN_MEMBER, COLUMN_TYPE, COLUMN_VALUE, COLUMN_ADDRESS, COLUMN_COUNT };

/* The table `gHotSpotVM<name>s` is described by symbols `gHotSpotVM<name>Entry<column>Offset`. */
struct table_kind {
    const char *name;
    const char *columns[COLUMN_COUNT];
    size_t value_width;
};

static const struct table_kind STRUCTS = {
    "Struct", {"TypeName", "FieldName", "TypeString", "Offset", "Address"}, 8};
static const struct table_kind TYPES = {"Type", {"TypeName", [COLUMN_VALUE] = "Size"}, 8};
static const struct table_kind INTEGERS = {"IntConstant", {"Name", [COLUMN_VALUE] = "Value"}, 4};
static const struct table_kind LONGS = {"LongConstant", {"Name", [COLUMN_VALUE] = "Value"}, 8};

struct row {
    char name[2 * NAME_BYTES + 2];
    uint64_t cells[COLUMN_COUNT];
};

struct reading {
    const struct hotspot_target *target;
    struct jvm jvm;
    struct layout *layout;
    size_t row_count;
    /* Of the last field. */
    uint64_t type_address;
    char type[NAME_BYTES];
    bool is_type_wanted;
    /* Sizes, by the id of a type's name. */
    struct string_table *type_names;
    VECTOR(uint64_t) type_sizes;
};

typedef void row_visitor(struct reading *reading, const struct row *row);

static int read_export(struct reading *reading, const struct table_kind *kind, const char *middle,
                       const char *end, uint64_t *value)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof(name), "gHotSpotVM%s%s%s%s", kind->name, *end ? "Entry" : "", middle,
             end);
    uint64_t address = reading->target->find_symbol(reading->target->memory.context, name);
    if (!address)
        return -ENOTSUP;
    return jvm_read(&reading->jvm, address, value, sizeof(*value)) ? 0 : -EAGAIN;
}

static bool has_wanted_members(const char *type)
{
    size_t length = strlen(type);
    for (size_t field = 0; field < FIELD_COUNT; field++) {
        const char *const *spellings = WANTED[field].spellings;
        for (size_t i = 0; i < SPELLING_LIMIT && spellings[i]; i++)
            if (strncmp(spellings[i], type, length) == 0 && spellings[i][length] == ':')
                return true;
    }
    return false;
}

/* False for a row of no interest. A type's fields follow each other, and share its name. */
static bool name_row(struct reading *reading, struct row *row)
{
    if (!row->cells[COLUMN_MEMBER])
        return jvm_read_text(&reading->jvm, row->cells[COLUMN_NAME], row->name, NAME_BYTES);
    if (row->cells[COLUMN_NAME] != reading->type_address) {
        reading->type_address = row->cells[COLUMN_NAME];
        reading->is_type_wanted =
            jvm_read_text(&reading->jvm, reading->type_address, reading->type, NAME_BYTES) &&
            has_wanted_members(reading->type);
    }
    char *member = stpcpy(stpcpy(row->name, reading->type), "::");
    return reading->is_type_wanted &&
           jvm_read_text(&reading->jvm, row->cells[COLUMN_MEMBER], member, NAME_BYTES);
}

static int visit_table(struct reading *reading, const struct table_kind *kind, row_visitor *visit)
{
    uint64_t address = 0, stride = 0, offsets[COLUMN_COUNT] = {0};
    int result = read_export(reading, kind, "s", "", &address);
    result = result ? result : read_export(reading, kind, "Array", "Stride", &stride);
    for (size_t i = 0; i < COLUMN_COUNT && !result; i++)
        if (kind->columns[i])
            result = read_export(reading, kind, kind->columns[i], "Offset", &offsets[i]);
    if (result || !stride)
        return result ? result : -EAGAIN;
    if (stride > ROW_BYTES_LIMIT)
        return -ENOTSUP;

    for (reading->row_count = 0; reading->row_count < ROW_LIMIT; reading->row_count++) {
        uint8_t bytes[ROW_BYTES_LIMIT];
        if (!jvm_read(&reading->jvm, address + reading->row_count * stride, bytes, stride))
            return -EAGAIN;
        struct cursor cursor = cursor_over(bytes, stride);
        struct row row = {0};
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            cursor_seek(&cursor, offsets[i]);
            if (kind->columns[i])
                row.cells[i] =
                    cursor_little_endian(&cursor, i == COLUMN_VALUE ? kind->value_width : 8);
        }
        if (cursor.failed)
            return -ENOTSUP;
        if (!row.cells[COLUMN_NAME])
            return 0;
        if (name_row(reading, &row))
            visit(reading, &row);
    }
    return -ENOTSUP;
}

static struct layout_entry *entry_spelled(struct reading *reading, const char *name)
{
    for (size_t field = 0; field < FIELD_COUNT; field++)
        for (size_t i = 0; i < SPELLING_LIMIT && WANTED[field].spellings[i]; i++)
            if (strcmp(WANTED[field].spellings[i], name) == 0)
                return &reading->layout->entries[field];
    return NULL;
}

static uint64_t *size_of_type(struct reading *reading, const char *name)
{
    uint32_t id = string_table_add(reading->type_names, name);
    vector_extend(&reading->type_sizes, id + 1);
    return &reading->type_sizes.items[id];
}

static void visit_constant(struct reading *reading, const struct row *row)
{
    struct layout_entry *entry = entry_spelled(reading, row->name);
    if (entry)
        *entry = (struct layout_entry){.value = row->cells[COLUMN_VALUE], .present = true};
}

static void visit_type(struct reading *reading, const struct row *row)
{
    *size_of_type(reading, row->name) = row->cells[COLUMN_VALUE];
    if (row->cells[COLUMN_VALUE] <= LAYOUT_STRUCTURE_LIMIT)
        visit_constant(reading, row);
}

static void visit_field(struct reading *reading, const struct row *row)
{
    struct layout_entry *entry = entry_spelled(reading, row->name);
    if (!entry || row->cells[COLUMN_VALUE] > LAYOUT_STRUCTURE_LIMIT)
        return;
    char type[NAME_BYTES] = "";
    if (row->cells[COLUMN_TYPE])
        jvm_read_text(&reading->jvm, row->cells[COLUMN_TYPE], type, sizeof(type));
    uint64_t width = *size_of_type(reading, type + (text_starts_with(type, "const ") ? 6 : 0));
    *entry = (struct layout_entry){
        .value = row->cells[COLUMN_ADDRESS] ? row->cells[COLUMN_ADDRESS] : row->cells[COLUMN_VALUE],
        .width = width >= 1 && width <= 8 ? width : 8,
        .present = true,
        .is_handle = strcmp(type, "OopHandle") == 0,
    };
}

static void visit_sign_of_life(struct reading *reading, const struct row *row)
{
    if (strcmp(row->name, WANTED[FIELD_INTERPRETER].spellings[0]) == 0)
        visit_field(reading, row);
}

/* The tables are filled in while the library loads: they are whole once there is an interpreter. */
static int check_started(struct reading *reading)
{
    int result = visit_table(reading, &STRUCTS, visit_sign_of_life);
    const struct layout_entry *interpreter = &reading->layout->entries[FIELD_INTERPRETER];
    if (result)
        return result;
    if (!interpreter->present)
        return reading->row_count < ROWS_OF_A_LOADED_TABLE ? -EAGAIN : 0;
    return jvm_word(&reading->jvm, interpreter->value) ? 0 : -EAGAIN;
}

/* A field that the walk cannot do without and the JVM does not export, or FIELD_COUNT. */
static enum field missing_field(const struct layout *layout)
{
    const struct layout_entry *entries = layout->entries;
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (WANTED[field].required && !entries[field].present)
            return field;
    for (const struct choice *choice = CHOICES; choice < CHOICES + ARRAY_COUNT(CHOICES); choice++) {
        if (entries[choice->either[0]].present && entries[choice->either[1]].present)
            continue;
        for (size_t i = 0; i < ARRAY_COUNT(choice->otherwise); i++)
            if (!entries[choice->otherwise[i]].present)
                return choice->otherwise[i];
    }
    return FIELD_COUNT;
}

int layout_read(const struct hotspot_target *target, struct layout *layout, struct error *error)
{
    struct reading reading = {
        .target = target,
        .jvm = {.memory = target->memory},
        .layout = layout,
        .type_names = string_table_new(),
    };
    /* A JVM may live for only a moment, and a system call for each of these thousands of rows and
     * names is slow. What was copied before the tables were known to be whole is not used after. */
    jvm_begin_metadata_reads(&reading.jvm, 1);
    int result = check_started(&reading);
    jvm_begin_metadata_reads(&reading.jvm, 2);
    result = result ? result : visit_table(&reading, &TYPES, visit_type);
    result = result ? result : visit_table(&reading, &STRUCTS, visit_field);
    result = result ? result : visit_table(&reading, &INTEGERS, visit_constant);
    result = result ? result : visit_table(&reading, &LONGS, visit_constant);
    string_table_free(reading.type_names);
    vector_free(&reading.type_sizes);

    if (result == -EAGAIN || reading.jvm.gone)
        return error_set(error, -EAGAIN, "the JVM has not finished starting, or has exited");
    if (result)
        return error_set(error, result,
                         "the JVM does not export HotSpot's structure tables; use a HotSpot JVM "
                         "to get Java frames");
    enum field missing = missing_field(layout);
    if (missing != FIELD_COUNT)
        return error_set(error, -ENOTSUP, "the JVM's layout is unknown (it does not export %s)",
                         WANTED[missing].spellings[0]);
    return 0;
}
