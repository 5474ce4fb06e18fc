/* The metadata of format 0.9, which Oracle's JDK 7 and 8 write. Its numbers are big-endian and of
 * fixed size. A chunk is
 *
 *     | magic | version | metadata's offset | record | … | metadata |
 *
 * and a record starts with its size and its type, in four bytes each. */
#pragma once

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/string_table.h"

enum { JFR_OLD_HEADER_BYTES = 16 };

/* The file has these numbers. */
enum jfr_old_form {
    JFR_OLD_BOOLEAN,
    /* From here on numbers; `jfr_old_read_number` knows their sizes. */
    JFR_OLD_U4 = 6,
    JFR_OLD_U8 = 8,
    JFR_OLD_UTF8 = 11,
    JFR_OLD_UTF16,
    JFR_OLD_ARRAY,
    JFR_OLD_STRUCT,
    JFR_OLD_STRUCT_ARRAY,
};

/* The ids of the pools that are the same in every file. */
enum { JFR_OLD_THREADS = 7, JFR_OLD_JAVA_THREADS = 8, JFR_OLD_STACKS = 9 };

struct jfr_old_field {
    const char *name;
    /* Of one item, so never an array. */
    enum jfr_old_form form;
    bool is_array;
    /* A number is a key if a pool has this id. Other ids are units. */
    uint32_t pool;
    /* For JFR_OLD_STRUCT: an index in `structures`. */
    size_t structure;
};

struct jfr_old_structure {
    VECTOR(struct jfr_old_field) fields;
};

/* An event has its end, then what these say, and then the fields of its structure. */
struct jfr_old_event {
    /* Such as `java/thread_park`. */
    const char *path;
    bool has_start;
    bool has_thread;
    bool has_stack;
    size_t structure;
};

struct jfr_old_pool {
    enum jfr_old_form key_form;
    size_t structure;
};

struct jfr_old_metadata {
    VECTOR(struct jfr_old_structure) structures;
    /* From a uint32_t id to a `jfr_old_event`, and to a `jfr_old_pool`. */
    struct hash_map events;
    struct hash_map pools;
    /* Unix time. */
    uint64_t start_ms;
    uint64_t end_ms;
    uint64_t start_ticks;
    uint64_t ticks_per_second;
    uint64_t last_checkpoint_offset;
    struct string_table *strings;
};

/* `record` is at its type. Returns false if it is damaged. Free the metadata either way. */
bool jfr_old_metadata_parse(struct cursor record, struct jfr_old_metadata *metadata);
void jfr_old_metadata_free(struct jfr_old_metadata *metadata);

/* Without extending a sign. Fails the cursor if `form` is no number or boolean. */
uint64_t jfr_old_read_number(struct cursor *cursor, enum jfr_old_form form);
