/* The few Java objects that a walk looks into. An object is an address, and 0 is none.
 *
 * A collector may move an object at any moment, so every read checks the object's class. */
#pragma once

#include "symbolizer/hotspot/layout/flags.h"
#include "symbolizer/hotspot/layout/java_fields.h"
#include "symbolizer/hotspot/layout/zgc.h"

struct objects {
    struct jvm *jvm;
    /* All but the members that are about threads. */
    struct hotspot_object_layout layout;
    struct java_fields fields;
    /* `zgc.jvm` is NULL with any other collector. */
    struct zgc zgc;
    uint32_t array_length_offset;
    /* In a JVM newer than those tested, no object has a class until objects_prove has succeeded.
     * `fault` says why it last failed, or is NULL. */
    bool is_unproven;
    const char *fault;

    /* Private. */
    uint64_t class_base;
    unsigned class_base_shift;
    uint32_t constants[JAVA_FIELD_COUNT];
    /* Of a String's array. */
    uint64_t text_class;
};

void objects_init(struct objects *objects, struct flags *flags);
/* Tries the assumed layout on the java.lang.Thread of the JavaThread `thread`, and on its name. */
void objects_prove(struct objects *objects, uint64_t thread);

/* The object that a full reference means. */
uint64_t objects_resolve(struct objects *objects, uint64_t reference);
/* Whether a reference in a thread's stack means `object`. */
bool objects_is_meant(struct objects *objects, uint64_t reference, uint64_t object);
/* The object that a member of a JVM structure refers to, directly or through a handle. */
uint64_t objects_from_field(struct objects *objects, uint64_t structure, enum field field);
/* How a field or an array stores a reference, and the object that such a one means. */
size_t objects_reference_bytes(const struct objects *objects);
uint64_t objects_decode_reference(struct objects *objects, uint64_t stored);
/* The address of an array's first element. `*count` is 0 unless they are references. */
uint64_t objects_references_in(struct objects *objects, uint64_t array, size_t *count);
/* Of the first element in an array of bytes or characters. */
size_t objects_elements_offset(const struct objects *objects);

/* As hotspot_class_name takes them. */
uint64_t objects_class_bits(struct objects *objects, uint64_t object);
/* The Klass that an object header's class bits stand for. */
uint64_t objects_decode_class(const struct objects *objects, uint64_t class_bits);
/* Whether that is the very class of `object`. */
bool objects_has_class(struct objects *objects, uint64_t object, const char *class_name);
/* Of an instance of that Klass, without the elements or frames that follow. */
uint32_t objects_instance_size(struct objects *objects, uint64_t class);
uint32_t objects_size(struct objects *objects, uint64_t object);

/* 0 if `object` has no such field. */
uint32_t objects_field_offset(struct objects *objects, uint64_t object, enum java_field field);
/* A number, or an object. */
bool objects_read(struct objects *objects, uint64_t object, enum java_field field, uint64_t *value);
/* The same, with 0 for a failure. */
uint64_t objects_get(struct objects *objects, uint64_t object, enum java_field field);
/* A static field of a class that java_fields_find_classes has found; else 0. */
uint64_t objects_get_static(struct objects *objects, enum java_field field);
/* The same for a `static final int`, which is read only once. */
uint32_t objects_get_constant(struct objects *objects, enum java_field field);
/* objects_read without checking the class, for an object of which that field has been read before.
 */
bool objects_read_again(struct objects *objects, uint64_t object, enum java_field field,
                        uint64_t *value);
/* Appends a String as UTF-8, cut to a few hundred characters. */
bool objects_read_string(struct objects *objects, uint64_t string, struct buffer *out);
/* Appends Latin-1, or UTF-16 if a unit has two bytes, as UTF-8. */
void objects_add_characters(struct cursor *units, size_t unit_bytes, struct buffer *out);

enum string_copy { STRING_INVALID, STRING_CUT, STRING_WHOLE };
/* The same from the first bytes of a String and of its array, once some String has been read. */
enum string_copy objects_decode_string(const struct objects *objects,
                                       const struct memory_copy *string,
                                       const struct memory_copy *array, struct buffer *out);
