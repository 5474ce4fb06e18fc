/* All of a pprof file but its samples, which refer to it. Its parts may come in any order. */
#pragma once

#include "symbolizer/base/cursor.h"
#include "symbolizer/profile/profile.h"

/* A text or a location that the file lacks, or has only in part. */
#define PPROF_MISSING UINT32_MAX

enum { PPROF_MOST_LINES_IN_LOCATION = 1024 };

struct pprof_tables {
    struct profile *profile;
    /* Messages of the kind ValueType. */
    VECTOR(struct cursor) sample_types;
    struct cursor period_type;
    /* The profile's own number fields, by their number. */
    uint64_t numbers[16];
    /* How many of the file's bytes are whole fields. */
    size_t whole_size;
    /* Two entries have one id, as after `cat`. */
    bool has_twins;
    /* For `pprof_location`. */
    VECTOR(uint32_t) frames;

    /* Private. The profile's ids of the texts, and the other tables by id. */
    VECTOR(uint32_t) texts;
    struct hash_map mappings, functions, locations;
};

/* A part of `frames`: those inlined at one address and their caller, leaf first. */
struct pprof_location {
    uint32_t first;
    /* Or PPROF_MISSING. */
    uint32_t count;
};

/* `file` must outlive the tables. */
void pprof_tables_read(struct pprof_tables *tables, struct cursor file, struct profile *profile);
void pprof_tables_free(struct pprof_tables *tables);

/* It lives as long as the profile. NULL if the file lacks it. */
const char *pprof_text(const struct pprof_tables *tables, uint64_t index);
struct pprof_location pprof_location(struct pprof_tables *tables, uint64_t id);
