#include "symbolizer/hotspot/layout/objects.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    FIELD_TABLE_BYTES_LIMIT = 8192,
    STRING_OBJECT_BYTES = 32,
    STRING_ARRAY_BYTES = 1024,
    /* The low bits of a mark word when the rest is the address that the object moved to. */
    MARK_FORWARDED = 3,
    FIRST_VERSION_WITH_ONE_ZGC = 24,
    FIRST_VERSION_WITH_PACKED_ARRAYS = 23,
};

static const struct java_field_row {
    const char *class_name;
    const char *name;
    /* 0 for a reference. */
    uint8_t width;
} JAVA_FIELDS[JAVA_FIELD_COUNT] = {
    [JAVA_THREAD_NAME] = {"java/lang/Thread", "name", 0},
    [JAVA_THREAD_ID] = {"java/lang/Thread", "tid", 8},
    [JAVA_THREAD_ADDRESS] = {"java/lang/Thread", "eetop", 8},
    [JAVA_THREAD_BLOCKER] = {"java/lang/Thread", "parkBlocker", 0},
    [JAVA_STRING_VALUE] = {"java/lang/String", "value", 0},
    [JAVA_STRING_CODER] = {"java/lang/String", "coder", 1},
    [JAVA_VIRTUAL_CONTINUATION] = {"java/lang/VirtualThread", "cont", 0},
    [JAVA_CONTINUATION_TAIL] = {"jdk/internal/vm/Continuation", "tail", 0},
    [JAVA_CHUNK_PARENT] = {"jdk/internal/vm/StackChunk", "parent", 0},
    [JAVA_CHUNK_SP] = {"jdk/internal/vm/StackChunk", "sp", 4},
    [JAVA_CHUNK_BOTTOM] = {"jdk/internal/vm/StackChunk", "bottom", 4},
};

void objects_init(struct objects *objects, struct flags *flags)
{
    struct jvm *jvm = flags->jvm;
    bool compact = flags_is_on(flags, "UseCompactObjectHeaders");
    bool narrow_class = compact || flags_is_on(flags, "UseCompressedClassPointers");
    *objects = (struct objects){
        .jvm = jvm,
        .layout =
            {
                .class_offset = compact ? 0 : 8,
                .class_shift = compact ? jvm_value(jvm, FIELD_MARK_CLASS_SHIFT) % 64 : 0,
                .class_mask = narrow_class ? UINT32_MAX : UINT64_MAX,
                .compressed = flags_is_on(flags, "UseCompressedOops"),
                .heap_base = jvm_static(jvm, FIELD_OOP_BASE),
                .reference_shift = jvm_static(jvm, FIELD_OOP_SHIFT) % 32,
                .colored =
                    flags_is_on(flags, "UseZGC") && (jvm->version >= FIRST_VERSION_WITH_ONE_ZGC ||
                                                     flags_is_on(flags, "ZGenerational")),
            },
        .class_base = jvm_static(jvm, FIELD_CLASS_BASE),
        .class_base_shift = jvm_static(jvm, FIELD_CLASS_SHIFT) % 32,
        .leaves_old_copies = flags_is_on(flags, "UseShenandoahGC"),
        .array_length_offset = compact        ? 8
                               : narrow_class ? 12
                                              : 16,
    };
    if (flags_is_on(flags, "UseZGC"))
        zgc_init(&objects->zgc, jvm, objects->layout.colored);
}

uint64_t objects_resolve(struct objects *objects, uint64_t reference)
{
    if (objects->zgc.jvm)
        return zgc_resolve(&objects->zgc, reference);
    uint64_t mark = objects->leaves_old_copies ? jvm_word(objects->jvm, reference) : 0;
    return (mark & MARK_FORWARDED) == MARK_FORWARDED && mark > MARK_FORWARDED
               ? mark - MARK_FORWARDED
               : reference;
}

uint64_t objects_from_field(struct objects *objects, uint64_t structure, enum field field)
{
    uint64_t value = jvm_field(objects->jvm, structure, field);
    bool is_handle = objects->jvm->layout.entries[field].is_handle;
    return objects_resolve(objects, is_handle ? jvm_word(objects->jvm, value) : value);
}

uint64_t objects_decode_class(const struct objects *objects, uint64_t class_bits)
{
    if (objects->layout.class_mask == UINT64_MAX || !class_bits)
        return class_bits;
    return objects->class_base + (class_bits << objects->class_base_shift);
}

static uint64_t class_in_word(const struct objects *objects, uint64_t word)
{
    const struct hotspot_object_layout *layout = &objects->layout;
    return objects_decode_class(objects, (word >> layout->class_shift) & layout->class_mask);
}

static uint64_t class_of(struct objects *objects, uint64_t object)
{
    return class_in_word(objects, jvm_word(objects->jvm, object + objects->layout.class_offset));
}

uint32_t objects_instance_size(struct objects *objects, uint64_t object)
{
    return jvm_field(objects->jvm, class_of(objects, object), FIELD_CLASS_SHAPE) & ~7U;
}

bool objects_has_class(struct objects *objects, uint64_t object, const char *class_name)
{
    uint64_t symbol = jvm_field(objects->jvm, class_of(objects, object), FIELD_CLASS_NAME);
    return jvm_symbol_is(objects->jvm, symbol, class_name);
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

static uint32_t search_fields(struct jvm *jvm, uint64_t class, const char *name)
{
    bool is_stream = jvm_has(jvm, FIELD_CLASS_FIELD_STREAM);
    uint64_t array =
        jvm_field(jvm, class, is_stream ? FIELD_CLASS_FIELD_STREAM : FIELD_CLASS_FIELD_ARRAY);
    uint64_t constants = jvm_field(jvm, class, FIELD_CLASS_POOL) + jvm_value(jvm, FIELD_POOL_BYTES);
    uint8_t bytes[FIELD_TABLE_BYTES_LIMIT];
    size_t size = (uint32_t)jvm_word(jvm, array) * (is_stream ? 1 : sizeof(uint16_t));
    if (size > sizeof(bytes) || !jvm_read(jvm, array + sizeof(uint32_t), bytes, size))
        return 0;

    struct cursor table = cursor_over(bytes, size);
    uint32_t count =
        is_stream ? jvm_next_number(jvm, &table) : jvm_field(jvm, class, FIELD_CLASS_FIELD_COUNT);
    if (is_stream)
        jvm_next_number(jvm, &table); /* The count of fields that the JVM added. */
    for (uint32_t i = 0; i < count && !table.failed; i++) {
        struct field_description field =
            is_stream ? next_in_stream(jvm, &table) : next_in_array(&table);
        if (jvm_symbol_is(jvm, jvm_word(jvm, constants + field.name_index * sizeof(uint64_t)),
                          name))
            return field.offset;
    }
    return 0;
}

uint32_t objects_field_offset(struct objects *objects, uint64_t object, enum java_field field)
{
    struct jvm *jvm = objects->jvm;
    uint64_t class = class_of(objects, object);
    for (size_t i = 0; class && i < OBJECTS_SUPERCLASS_LIMIT; i++) {
        if (!objects->offsets[field] && jvm_symbol_is(jvm, jvm_field(jvm, class, FIELD_CLASS_NAME),
                                                      JAVA_FIELDS[field].class_name)) {
            objects->offsets[field] = search_fields(jvm, class, JAVA_FIELDS[field].name);
            objects->classes[field] = class;
        }
        if (class == objects->classes[field])
            return objects->offsets[field];
        class = jvm_field(jvm, class, FIELD_CLASS_SUPER);
    }
    return 0;
}

bool objects_read_again(struct objects *objects, uint64_t object, enum java_field field,
                        uint64_t *value)
{
    const struct hotspot_object_layout *layout = &objects->layout;
    size_t width = JAVA_FIELDS[field].width;
    *value = 0;
    if (!jvm_read(objects->jvm, object + objects->offsets[field], value,
                  width ? width : (layout->compressed ? 4 : 8)))
        return false;
    if (width || !*value)
        return true;
    *value = objects_resolve(objects, layout->compressed
                                          ? layout->heap_base + (*value << layout->reference_shift)
                                          : *value);
    return true;
}

bool objects_read(struct objects *objects, uint64_t object, enum java_field field, uint64_t *value)
{
    return objects_field_offset(objects, object, field) &&
           objects_read_again(objects, object, field, value);
}

static void add_characters(struct cursor *units, size_t unit_bytes, struct buffer *out)
{
    while (cursor_left(units) >= unit_bytes) {
        uint32_t character = cursor_little_endian(units, unit_bytes);
        struct cursor rest = *units;
        uint32_t low = cursor_little_endian(&rest, unit_bytes);
        if (character >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
            character = 0x10000 + ((character & 0x3ff) << 10) + (low & 0x3ff);
            *units = rest;
        }
        bool invalid = !character || character >> 11 == 0xd800 >> 11;
        text_add_character(out, invalid ? TEXT_REPLACEMENT_CHARACTER : character);
    }
}

static uint64_t number_in(const struct memory_copy *copy, uint32_t offset, size_t size)
{
    uint64_t number = 0;
    memory_copy_read(copy, copy->address + offset, &number, size);
    return number;
}

static bool is_of_class(const struct objects *objects, const struct memory_copy *copy,
                        uint64_t class)
{
    return class && class_in_word(objects, number_in(copy, objects->layout.class_offset,
                                                     sizeof(uint64_t))) == class;
}

static size_t elements_offset(const struct objects *objects)
{
    size_t offset = objects->array_length_offset + sizeof(uint32_t);
    return objects->jvm->version < FIRST_VERSION_WITH_PACKED_ARRAYS
               ? roundup(offset, sizeof(uint64_t))
               : offset;
}

/* JDK 8 has an array of UTF-16 units. Later ones have bytes, which are Latin-1 or UTF-16. */
static size_t text_bytes(const struct objects *objects, const struct memory_copy *array)
{
    size_t length = number_in(array, objects->array_length_offset, sizeof(uint32_t));
    return objects->jvm->version == 8 ? 2 * length : length;
}

enum string_copy objects_decode_string(const struct objects *objects,
                                       const struct memory_copy *string,
                                       const struct memory_copy *array, struct buffer *out)
{
    struct cursor elements = cursor_over(array->bytes, array->size);
    cursor_seek(&elements, elements_offset(objects));
    if (elements.failed || !is_of_class(objects, string, objects->classes[JAVA_STRING_VALUE]) ||
        !is_of_class(objects, array, objects->text_class))
        return STRING_INVALID;
    bool wide =
        objects->jvm->version == 8 || number_in(string, objects->offsets[JAVA_STRING_CODER], 1);
    size_t size = text_bytes(objects, array);
    struct cursor units = cursor_slice(&elements, MIN(size, cursor_left(&elements)));
    add_characters(&units, wide ? 2 : 1, out);
    return units.size == size ? STRING_WHOLE : STRING_CUT;
}

static bool learn_strings(struct objects *objects, uint64_t string, uint64_t array)
{
    struct jvm *jvm = objects->jvm;
    uint64_t class = class_of(objects, array);
    if (jvm_symbol_is(jvm, jvm_field(jvm, class, FIELD_CLASS_NAME),
                      jvm->version == 8 ? "[C" : "[B") &&
        (jvm->version == 8 || objects_field_offset(objects, string, JAVA_STRING_CODER)))
        objects->text_class = class;
    return objects->text_class != 0;
}

bool objects_read_string(struct objects *objects, uint64_t string, struct buffer *out)
{
    uint8_t string_bytes[STRING_OBJECT_BYTES], array_bytes[STRING_ARRAY_BYTES];
    struct memory_copy object = {string, string_bytes, sizeof(string_bytes)};
    struct memory_copy array = {.bytes = array_bytes, .size = elements_offset(objects)};
    if (!objects_read(objects, string, JAVA_STRING_VALUE, &array.address) ||
        (!objects->text_class && !learn_strings(objects, string, array.address)) ||
        !jvm_read(objects->jvm, string, string_bytes, object.size) ||
        !jvm_read(objects->jvm, array.address, array_bytes, array.size))
        return false;
    array.size = MIN(array.size + text_bytes(objects, &array), sizeof(array_bytes));
    return jvm_read(objects->jvm, array.address, array_bytes, array.size) &&
           objects_decode_string(objects, &object, &array, out) != STRING_INVALID;
}
