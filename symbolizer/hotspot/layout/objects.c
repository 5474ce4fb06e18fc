#include "symbolizer/hotspot/layout/objects.h"

#include "symbolizer/base/text.h"
#include "symbolizer/profile/jdk_versions.h"

#include <sys/param.h>

enum {
    STRING_OBJECT_BYTES = 32,
    STRING_ARRAY_BYTES = 1024,
    /* The low bits of a mark word when the rest is the address that the object moved to. */
    MARK_FORWARDED = 3,
    FIRST_VERSION_WITH_ONE_ZGC = 24,
    FIRST_VERSION_WITH_PACKED_ARRAYS = 23,
};

void objects_init(struct objects *objects, struct flags *flags)
{
    struct jvm *jvm = flags->jvm;
    bool compact = flags_is_on(flags, "UseCompactObjectHeaders");
    /* JDK 27 has no such flag, and always compresses them. */
    bool narrow_class = true;
    flags_find(flags, "UseCompressedClassPointers", &narrow_class);
    narrow_class |= compact;
    *objects = (struct objects){
        .jvm = jvm,
        .fields.jvm = jvm,
        .layout =
            {
                .class_offset = compact ? 0 : 8,
                .class_shift = compact ? jvm_value(jvm, FIELD_MARK_CLASS_SHIFT) % 64 : 0,
                .class_mask = narrow_class ? UINT32_MAX : UINT64_MAX,
                .compressed = flags_is_on(flags, "UseCompressedOops"),
                .leaves_old_copies = flags_is_on(flags, "UseShenandoahGC"),
                .heap_base = jvm_static(jvm, FIELD_OOP_BASE),
                .reference_shift = jvm_static(jvm, FIELD_OOP_SHIFT) % 32,
                .colored =
                    flags_is_on(flags, "UseZGC") && (jvm->version >= FIRST_VERSION_WITH_ONE_ZGC ||
                                                     flags_is_on(flags, "ZGenerational")),
            },
        .is_unproven = jvm->version > JDK_NEWEST_TESTED,
        .class_base = jvm_static(jvm, FIELD_CLASS_BASE),
        .class_base_shift = jvm_static(jvm, FIELD_CLASS_SHIFT) % 32,
        .array_length_offset = compact        ? 8
                               : narrow_class ? 12
                                              : 16,
    };
    if (flags_is_on(flags, "UseZGC"))
        zgc_init(&objects->zgc, jvm, objects->layout.colored);
    objects->layout.stale_mask_address = objects->zgc.stale_mask_address;
}

uint64_t objects_resolve(struct objects *objects, uint64_t reference)
{
    if (objects->zgc.jvm)
        return zgc_resolve(&objects->zgc, reference);
    uint64_t mark = objects->layout.leaves_old_copies ? jvm_word(objects->jvm, reference) : 0;
    return (mark & MARK_FORWARDED) == MARK_FORWARDED && mark > MARK_FORWARDED
               ? mark - MARK_FORWARDED
               : reference;
}

bool objects_is_meant(struct objects *objects, uint64_t reference, uint64_t object)
{
    return objects->layout.colored
               ? reference == object || zgc_has_moved(&objects->zgc, reference, object)
               : objects_resolve(objects, reference) == object;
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

static uint64_t class_bits_in_word(const struct objects *objects, uint64_t word)
{
    return word >> objects->layout.class_shift & objects->layout.class_mask;
}

uint64_t objects_class_bits(struct objects *objects, uint64_t object)
{
    if (objects->is_unproven)
        return 0;
    return class_bits_in_word(objects,
                              jvm_word(objects->jvm, object + objects->layout.class_offset));
}

static uint64_t class_of(struct objects *objects, uint64_t object)
{
    return objects_decode_class(objects, objects_class_bits(objects, object));
}

uint32_t objects_instance_size(struct objects *objects, uint64_t class)
{
    return jvm_field(objects->jvm, class, FIELD_CLASS_SHAPE) & ~7U;
}

uint32_t objects_size(struct objects *objects, uint64_t object)
{
    return objects_instance_size(objects, class_of(objects, object));
}

bool objects_has_class(struct objects *objects, uint64_t object, const char *class_name)
{
    uint64_t symbol = jvm_field(objects->jvm, class_of(objects, object), FIELD_CLASS_NAME);
    return jvm_symbol_is(objects->jvm, symbol, class_name);
}

uint32_t objects_field_offset(struct objects *objects, uint64_t object, enum java_field field)
{
    return object ? java_fields_offset(&objects->fields, class_of(objects, object), field) : 0;
}

size_t objects_reference_bytes(const struct objects *objects)
{
    return objects->layout.compressed ? sizeof(uint32_t) : sizeof(uint64_t);
}

uint64_t objects_decode_reference(struct objects *objects, uint64_t stored)
{
    const struct hotspot_object_layout *layout = &objects->layout;
    if (!stored)
        return 0;
    return objects_resolve(objects, layout->compressed
                                        ? layout->heap_base + (stored << layout->reference_shift)
                                        : stored);
}

bool objects_read_again(struct objects *objects, uint64_t object, enum java_field field,
                        uint64_t *value)
{
    size_t width = java_fields_width(field);
    *value = 0;
    if (!jvm_read(objects->jvm, object + objects->fields.offsets[field], value,
                  width ?: objects_reference_bytes(objects)))
        return false;
    if (!width)
        *value = objects_decode_reference(objects, *value);
    return true;
}

bool objects_read(struct objects *objects, uint64_t object, enum java_field field, uint64_t *value)
{
    return objects_field_offset(objects, object, field) &&
           objects_read_again(objects, object, field, value);
}

uint64_t objects_get(struct objects *objects, uint64_t object, enum java_field field)
{
    uint64_t value;
    return objects_read(objects, object, field, &value) ? value : 0;
}

uint64_t objects_get_static(struct objects *objects, enum java_field field)
{
    uint64_t class = objects->fields.classes[field], value;
    uint64_t mirror = class && java_fields_offset(&objects->fields, class, field)
                          ? objects_from_field(objects, class, FIELD_CLASS_MIRROR)
                          : 0;
    return mirror && objects_read_again(objects, mirror, field, &value) ? value : 0;
}

uint32_t objects_get_constant(struct objects *objects, enum java_field field)
{
    if (!objects->constants[field])
        objects->constants[field] = objects_get_static(objects, field);
    return objects->constants[field];
}

void objects_add_characters(struct cursor *units, size_t unit_bytes, struct buffer *out)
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
    uint64_t word = number_in(copy, objects->layout.class_offset, sizeof(uint64_t));
    return class && objects_decode_class(objects, class_bits_in_word(objects, word)) == class;
}

size_t objects_elements_offset(const struct objects *objects)
{
    size_t offset = objects->array_length_offset + sizeof(uint32_t);
    return objects->jvm->version < FIRST_VERSION_WITH_PACKED_ARRAYS
               ? roundup(offset, sizeof(uint64_t))
               : offset;
}

uint64_t objects_references_in(struct objects *objects, uint64_t array, size_t *count)
{
    enum { SHAPE_OF_REFERENCES = 2 };
    uint32_t shape = jvm_field(objects->jvm, class_of(objects, array), FIELD_CLASS_SHAPE);
    *count = shape >> 30 == SHAPE_OF_REFERENCES
                 ? (uint32_t)jvm_word(objects->jvm, array + objects->array_length_offset)
                 : 0;
    return array + roundup(objects_elements_offset(objects), objects_reference_bytes(objects));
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
    cursor_seek(&elements, objects_elements_offset(objects));
    if (elements.failed ||
        !is_of_class(objects, string, objects->fields.classes[JAVA_STRING_VALUE]) ||
        !is_of_class(objects, array, objects->text_class))
        return STRING_INVALID;
    bool wide = objects->jvm->version == 8 ||
                number_in(string, objects->fields.offsets[JAVA_STRING_CODER], 1);
    size_t size = text_bytes(objects, array);
    struct cursor units = cursor_slice(&elements, MIN(size, cursor_left(&elements)));
    objects_add_characters(&units, wide ? 2 : 1, out);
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
    struct memory_copy array = {.bytes = array_bytes, .size = objects_elements_offset(objects)};
    if (!objects_read(objects, string, JAVA_STRING_VALUE, &array.address) ||
        (!objects->text_class && !learn_strings(objects, string, array.address)) ||
        !jvm_read(objects->jvm, string, string_bytes, object.size) ||
        !jvm_read(objects->jvm, array.address, array_bytes, array.size))
        return false;
    array.size = MIN(array.size + text_bytes(objects, &array), sizeof(array_bytes));
    return jvm_read(objects->jvm, array.address, array_bytes, array.size) &&
           objects_decode_string(objects, &object, &array, out) != STRING_INVALID;
}

/* An array's Klass has the offset of the first element in the third byte of its shape. */
static bool has_assumed_header(struct objects *objects, uint64_t array)
{
    uint32_t shape = jvm_field(objects->jvm, class_of(objects, array), FIELD_CLASS_SHAPE);
    return (shape >> 16 & 0xff) == objects_elements_offset(objects);
}

/* `*is_named` is false for a thread that is still being made, which proves nothing. */
static const char *find_fault(struct objects *objects, uint64_t thread, uint64_t object,
                              bool *is_named)
{
    if (!objects_field_offset(objects, object, JAVA_THREAD_ADDRESS))
        return "a thread's header does not lead to java.lang.Thread and its fields";
    if (objects_get(objects, object, JAVA_THREAD_ADDRESS) != thread)
        return "a java.lang.Thread does not point back to its thread";
    uint64_t name;
    if (!objects_read(objects, object, JAVA_THREAD_NAME, &name))
        return "a java.lang.Thread has no field for its name";
    *is_named = name != 0;
    if (!name)
        return NULL;
    uint64_t array = objects_get(objects, name, JAVA_STRING_VALUE);
    if (!objects_has_class(objects, array, "[B"))
        return "a thread's name does not lead to a String's bytes";
    return has_assumed_header(objects, array) ? NULL : "an array's header has an unknown size";
}

void objects_prove(struct objects *objects, uint64_t thread)
{
    uint64_t object =
        objects->is_unproven ? objects_from_field(objects, thread, FIELD_THREAD_OBJECT) : 0;
    if (!object)
        return;
    bool is_named = false;
    objects->is_unproven = false;
    const char *fault = find_fault(objects, thread, object, &is_named);
    objects->is_unproven = fault || !is_named;
    if (!objects->jvm->gone)
        objects->fault = fault;
}
