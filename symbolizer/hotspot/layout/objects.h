/* The few Java objects that a walk looks into. An object is an address, and 0 is none.
 *
 * A collector may move an object at any moment, so every read checks the object's class. */
#pragma once

#include "symbolizer/hotspot/layout/flags.h"
#include "symbolizer/hotspot/layout/zgc.h"

enum { OBJECTS_SUPERCLASS_LIMIT = 32 };

enum java_field {
    JAVA_THREAD_NAME,
    JAVA_THREAD_ID,
    JAVA_THREAD_ADDRESS,
    JAVA_THREAD_BLOCKER,
    JAVA_STRING_VALUE,
    JAVA_STRING_CODER,
    JAVA_VIRTUAL_CONTINUATION,
    JAVA_CONTINUATION_TAIL,
    JAVA_CHUNK_PARENT,
    JAVA_CHUNK_SP,
    JAVA_CHUNK_BOTTOM,
    JAVA_FIELD_COUNT,
};

struct objects {
    struct jvm *jvm;
    /* All but the members that are about threads. */
    struct hotspot_object_layout layout;

    /* Private. */
    uint32_t array_length_offset;
    uint64_t class_base;
    unsigned class_base_shift;
    /* Shenandoah: a reference may lead to an old copy, which points to the new one. */
    bool leaves_old_copies;
    /* `zgc.jvm` is NULL with any other collector. */
    struct zgc zgc;
    /* An offset is 0 until an object of the class has been seen. */
    uint32_t offsets[JAVA_FIELD_COUNT];
    uint64_t classes[JAVA_FIELD_COUNT];
    /* Of a String's array. */
    uint64_t text_class;
};

void objects_init(struct objects *objects, struct flags *flags);

/* The object that a full reference means. */
uint64_t objects_resolve(struct objects *objects, uint64_t reference);
/* The object that a member of a JVM structure refers to, directly or through a handle. */
uint64_t objects_from_field(struct objects *objects, uint64_t structure, enum field field);
/* The Klass that an object header's class bits stand for. */
uint64_t objects_decode_class(const struct objects *objects, uint64_t class_bits);
/* Whether that is the very class of `object`. */
bool objects_has_class(struct objects *objects, uint64_t object, const char *class_name);
/* Without the elements or frames that follow. */
uint32_t objects_instance_size(struct objects *objects, uint64_t object);

/* 0 if `object` has no such field. */
uint32_t objects_field_offset(struct objects *objects, uint64_t object, enum java_field field);
/* A number, or an object. */
bool objects_read(struct objects *objects, uint64_t object, enum java_field field, uint64_t *value);
/* The same without checking the class, for an object of which that field has been read before. */
bool objects_read_again(struct objects *objects, uint64_t object, enum java_field field,
                        uint64_t *value);
/* Appends a String as UTF-8, cut to a few hundred characters. */
bool objects_read_string(struct objects *objects, uint64_t string, struct buffer *out);

enum string_copy { STRING_INVALID, STRING_CUT, STRING_WHOLE };
/* The same from the first bytes of a String and of its array, once some String has been read. */
enum string_copy objects_decode_string(const struct objects *objects,
                                       const struct memory_copy *string,
                                       const struct memory_copy *array, struct buffer *out);
