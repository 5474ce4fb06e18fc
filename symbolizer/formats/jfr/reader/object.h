/* An event or a constant, decoded by its type's fields without allocating. */
#pragma once

#include "symbolizer/formats/jfr/reader/metadata.h"

struct jfr_object {
    const struct jfr_type *type;
    /* By role: a number, the bits of a float, a constant's key, or else the cursor's offset of the
     * string, array or nested object. 0 for a role that the type lacks. */
    uint64_t values[JFR_ROLE_COUNT];
};

/* Both leave the cursor behind the value, or failed. */
void jfr_object_read(struct cursor *cursor, const struct jfr_type *type, struct jfr_object *object);
void jfr_object_skip(struct cursor *cursor, const struct jfr_type *type, uint64_t count);

/* Reads an object that is known to be whole, without passing over an array at its end. */
void jfr_object_peek(struct cursor cursor, const struct jfr_type *type, struct jfr_object *object);

/* The same as reading, for a loop over objects of one type: only the type's own roles are set. */
void jfr_object_read_next(struct cursor *cursor, struct jfr_object *object);

/* An integer that cannot rightly be negative. 0 if it is, or if the field is no integer. */
uint64_t jfr_object_amount(const struct jfr_object *object, enum jfr_role role);
/* The same, from an integer or a float. */
double jfr_object_real(const struct jfr_object *object, enum jfr_role role);
