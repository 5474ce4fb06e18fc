#include "symbolizer/hotspot/layout/java_fields.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/jdk_versions.h"

enum { FIELD_TABLE_BYTES_LIMIT = 8192, BOOT_CLASS_LIMIT = 1 << 16 };

#define JAVA_CONCURRENT "java/util/concurrent/"
#define JAVA_MAP JAVA_CONCURRENT "ConcurrentHashMap"
#define JAVA_VIRTUAL "java/lang/VirtualThread"
#define JAVA_VM "jdk/internal/vm/"
#define JAVA_ROOT JAVA_VM "ThreadContainers$RootContainer"

static const struct java_field_row {
    const char *class_name;
    const char *name;
    uint8_t width;
} ROWS[JAVA_FIELD_COUNT] = {
#define JAVA_FIELD_ROW(name, ...) {__VA_ARGS__},
    JAVA_FIELD_ROWS(JAVA_FIELD_ROW)
#undef JAVA_FIELD_ROW
};

size_t java_fields_width(enum java_field field)
{
    return ROWS[field].width;
}

struct field_description {
    uint32_t name_index;
    uint32_t offset;
};

/* Up to JDK 20, six 16-bit numbers: flags, name, signature, value, and the offset with a tag. */
static struct field_description next_in_array(struct cursor *table)
{
    struct cursor row = cursor_slice(table, 6 * sizeof(uint16_t));
    cursor_seek(&row, sizeof(uint16_t));
    uint32_t name_index = cursor_little_endian(&row, sizeof(uint16_t));
    cursor_seek(&row, 4 * sizeof(uint16_t));
    return (struct field_description){name_index, cursor_little_endian(&row, 4) >> 2};
}

/* Name, signature, offset, access flags and flags, of which three announce another number each. */
static struct field_description next_in_stream(const struct jvm *jvm, struct cursor *table)
{
    enum { INITIALISED = 1, GENERIC = 4, CONTENDED = 16 };
    uint32_t numbers[5];
    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        numbers[i] = jvm_next_number(jvm, table);
    for (int i = __builtin_popcount(numbers[4] & (INITIALISED | GENERIC | CONTENDED)); i > 0; i--)
        jvm_next_number(jvm, table);
    return (struct field_description){numbers[0], numbers[2]};
}

/* A field that HotSpot adds has its name among the JVM's own symbols, not in the constant pool. */
static bool is_added_field(struct jvm *jvm, struct field_description field, bool is_last,
                           const char *name)
{
    if (jvm->version <= JDK_NEWEST_TESTED)
        return is_last;
    uint64_t slot = jvm_value(jvm, FIELD_VM_SYMBOLS) + field.name_index * sizeof(uint64_t);
    return jvm_has(jvm, FIELD_VM_SYMBOLS) && jvm_symbol_is(jvm, jvm_word(jvm, slot), name);
}

/* False if the class's table of fields cannot be read. `*offset` stays if it has no such field. */
static bool search_fields(struct jvm *jvm, uint64_t class, const char *name, uint32_t *offset)
{
    bool is_stream = jvm_has(jvm, FIELD_CLASS_FIELD_STREAM);
    uint64_t array =
        jvm_field(jvm, class, is_stream ? FIELD_CLASS_FIELD_STREAM : FIELD_CLASS_FIELD_ARRAY);
    uint64_t constants = jvm_field(jvm, class, FIELD_CLASS_POOL) + jvm_value(jvm, FIELD_POOL_BYTES);
    uint8_t bytes[FIELD_TABLE_BYTES_LIMIT];
    size_t size = (uint32_t)jvm_word(jvm, array) * (is_stream ? 1 : sizeof(uint16_t));
    if (size > sizeof(bytes) || !jvm_read(jvm, array + sizeof(uint32_t), bytes, size))
        return false;

    struct cursor table = cursor_over(bytes, size);
    uint32_t count =
        is_stream ? jvm_next_number(jvm, &table) : jvm_field(jvm, class, FIELD_CLASS_FIELD_COUNT);
    uint32_t added_count = is_stream ? jvm_next_number(jvm, &table) : 0;
    uint32_t declared_count = count;
    bool is_added = *name == '+';
    count += is_added ? added_count : 0;
    for (uint32_t i = 0; i < count && !table.failed; i++) {
        struct field_description field =
            is_stream ? next_in_stream(jvm, &table) : next_in_array(&table);
        uint64_t name_slot = constants + field.name_index * sizeof(uint64_t);
        if (is_added ? i >= declared_count && is_added_field(jvm, field, i == count - 1, name + 1)
                     : jvm_symbol_is(jvm, jvm_word(jvm, name_slot), name)) {
            *offset = field.offset;
            break;
        }
    }
    return count && !table.failed && !jvm->gone;
}

uint32_t java_fields_offset(struct java_fields *fields, uint64_t class, enum java_field field)
{
    struct jvm *jvm = fields->jvm;
    for (size_t i = 0; class && i < OBJECTS_SUPERCLASS_LIMIT; i++) {
        if (!fields->is_searched[field] &&
            jvm_symbol_is(jvm, jvm_field(jvm, class, FIELD_CLASS_NAME), ROWS[field].class_name)) {
            fields->is_searched[field] =
                search_fields(jvm, class, ROWS[field].name, &fields->offsets[field]);
            fields->classes[field] = class;
        }
        if (class == fields->classes[field])
            return fields->offsets[field];
        class = jvm_field(jvm, class, FIELD_CLASS_SUPER);
    }
    return 0;
}

/* The boot loader never unloads a class, and puts each new one at the head of its list. */
void java_fields_find_classes(struct java_fields *fields)
{
    struct jvm *jvm = fields->jvm;
    uint64_t loader = jvm_field(jvm, fields->classes[JAVA_THREAD_ADDRESS], FIELD_CLASS_LOADER);
    uint64_t newest = jvm_field(jvm, loader, FIELD_LOADER_CLASSES), class = newest;
    struct buffer name = {0};
    for (size_t i = 0; class && class != fields->newest_searched_class && i < BOOT_CLASS_LIMIT;
         i++) {
        name.count = 0;
        jvm_read_symbol(jvm, jvm_field(jvm, class, FIELD_CLASS_NAME), &name);
        for (size_t field = 0; field < JAVA_FIELD_COUNT; field++) {
            if (!fields->classes[field] && strcmp(buffer_text(&name), ROWS[field].class_name) == 0)
                fields->classes[field] = class;
        }
        class = jvm_field(jvm, class, FIELD_CLASS_NEXT);
    }
    fields->newest_searched_class = newest;
    buffer_free(&name);
}
