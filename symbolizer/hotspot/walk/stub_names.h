/* The names of the routines that share a StubRoutines blob: `jbyte_arraycopy`, `call_stub`… */
#pragma once

#include "symbolizer/base/string_table.h"
#include "symbolizer/hotspot/walk/blobs.h"

struct stub_range {
    uint64_t start;
    uint64_t end;
    const char *name;
};

/* All zeros is empty. */
struct stub_names {
    /* The address of the JVM's pointer to its newest stub, and what it held when last read. */
    uint64_t list;
    uint64_t newest;
    bool searched;
    VECTOR(struct stub_range) ranges;
    struct string_table *texts;
};

void stub_names_free(struct stub_names *names);

/* The routine that holds `address`, or NULL. The name lives as long as `names`. */
const char *stub_names_find(struct stub_names *names, const struct blobs *blobs, uint64_t address);
