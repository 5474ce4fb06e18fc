/* The types that a chunk declares. Nothing about a record's layout is assumed: ids, fields and
 * their order differ between writers, versions and even the chunks of one file. */
#pragma once

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/string_table.h"
#include "symbolizer/base/vector.h"

/* What a field means, going by its name. Fields of other names are skipped. */
enum jfr_role {
    JFR_IGNORED,
    /* Of events. */
    JFR_START_TIME,
    JFR_DURATION,
    JFR_THREAD,
    JFR_STACK,
    JFR_STATE,
    JFR_CLASS,
    JFR_SAMPLES,
    JFR_TIME_SPAN,
    JFR_WEIGHT,
    JFR_SIZE,
    JFR_TLAB_SIZE,
    JFR_ADDRESS,
    JFR_PERIOD,
    JFR_ID,
    JFR_VALUE,
    JFR_JAVA_ARGUMENTS,
    /* Of stalls and pauses. */
    JFR_CAUSE,
    JFR_DETAIL,
    JFR_BLAMED_THREAD,
    JFR_BLAMED_STACK,
    JFR_AT_SAFEPOINT,
    /* Of stacks, frames and methods. */
    JFR_TRUNCATED,
    JFR_FRAMES,
    JFR_METHOD,
    JFR_LINE,
    JFR_TYPE,
    JFR_NAME,
    JFR_DESCRIPTOR,
    JFR_MODIFIERS,
    /* Of threads and processes. */
    JFR_OS_NAME,
    JFR_OS_THREAD_ID,
    JFR_JAVA_NAME,
    JFR_JAVA_THREAD_ID,
    JFR_VIRTUAL,
    JFR_PROCESS,
    JFR_PID,
    JFR_IDENTITY,
    JFR_HOST,
    JFR_CGROUP,
    JFR_CONTAINER,
    JFR_ROLE_COUNT,
};

enum jfr_encoding {
    JFR_AS_FIELDS,
    JFR_AS_VARINT,
    JFR_AS_BYTE,
    JFR_AS_FLOAT,
    JFR_AS_DOUBLE,
    JFR_AS_STRING,
};

struct jfr_field {
    uint64_t type_id;
    struct jfr_type *type;
    enum jfr_role role;
    /* Of one item. A constant's key is a varint. */
    enum jfr_encoding encoding;
    bool is_constant;
    bool is_array;
};

struct jfr_type {
    const char *name;
    enum jfr_encoding encoding;
    /* It has fields, and each is one varint. */
    bool is_all_varints;
    VECTOR(struct jfr_field) fields;
    /* The field in each role, or NULL. */
    const struct jfr_field *roles[JFR_ROLE_COUNT];
};

struct jfr_metadata {
    /* Real files have about 300. */
    VECTOR(struct jfr_type) types;
    struct hash_map index_by_id;
    struct string_table *strings;
};

enum { JFR_TYPE_LIMIT = 65536 };

/* Parses the fields of a metadata record. Returns NULL if they are damaged. */
struct jfr_metadata *jfr_metadata_parse(struct cursor record);
void jfr_metadata_free(struct jfr_metadata *metadata);

/* The steps of parsing, for types that come from elsewhere. Each returns false at a limit. A field
 * belongs to the latest type, and needs only its `type_id`, `is_constant` and `is_array`. */
struct jfr_metadata *jfr_metadata_new(void);
bool jfr_metadata_add_type(struct jfr_metadata *metadata, const char *name, uint64_t id);
bool jfr_metadata_add_field(struct jfr_metadata *metadata, const char *name,
                            struct jfr_field field);
/* Comes last. Returns false if a field's type is not declared, or there are no fields. */
bool jfr_metadata_link(struct jfr_metadata *metadata);

/* NULL if no type has that id. */
struct jfr_type *jfr_metadata_type(const struct jfr_metadata *metadata, uint64_t id);

/* From 0 to `types.count`: for tables with an entry per type. */
static inline size_t jfr_metadata_index(const struct jfr_metadata *metadata,
                                        const struct jfr_type *type)
{
    return (size_t)(type - metadata->types.items);
}
