/* Rewrites the values of a 0.9 chunk as later formats encode them.
 *
 * In 0.9 one key can have several values in a chunk, as the id of a thread that ended does. A
 * value holds up to the time of its checkpoint. So each gets a key of its own. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/formats/jfr/reader/old/old_metadata.h"

struct jfr_old_constant {
    uint32_t pool;
    /* Of its value, in the chunk. */
    uint32_t offset;
    uint64_t key;
    uint64_t ticks;
};

struct jfr_old_values {
    const struct jfr_old_metadata *metadata;
    struct cursor chunk;
    VECTOR(struct jfr_old_constant) constants;
};

/* Notes the constants of a checkpoint, from the cursor to its end. It fails at any damage. */
void jfr_old_values_index(struct jfr_old_values *values, struct cursor *cursor, uint64_t ticks);
/* Adds all constants as the pools of a checkpoint. Call it once, between indexing and copying. */
void jfr_old_values_add_pools(struct jfr_old_values *values, struct buffer *out);

/* Both move the cursor past the value, and only do that if `out` is NULL. `ticks` is its time. */
void jfr_old_copy_field(const struct jfr_old_values *values, struct cursor *cursor,
                        const struct jfr_old_field *field, uint64_t ticks, struct buffer *out);
void jfr_old_copy_structure(const struct jfr_old_values *values, struct cursor *cursor,
                            size_t structure, uint64_t ticks, struct buffer *out);

/* The field of this name, in the structure at `cursor`; 0 if it has none. */
uint64_t jfr_old_find_number(const struct jfr_old_values *values, struct cursor cursor,
                             size_t structure, const char *name);
