/* Tables that were read from files, kept once however many copies of a file are in use.
 *
 * Anyone can give a file another's build id, and a stripped copy has the id of the original. So
 * the id only finds candidates: two tables are shared if their bytes are equal. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/elf/parser/call_frames.h"

struct shared_table {
    uint8_t *bytes;
    size_t size;
    struct elf_build_id build_id;
    size_t references;

    /* What libdw has made of the bytes, if they are call frame information. */
    struct call_frames *frames;
};

struct shared_tables {
    VECTOR(struct shared_table *) tables;
};

/* Takes over `bytes`. Returns NULL if they are empty. */
struct shared_table *shared_table_get(struct shared_tables *all, const struct elf_build_id *id,
                                      struct buffer *bytes);
void shared_table_release(struct shared_tables *all, struct shared_table *table);

/* For a table of call frame information, or NULL. */
struct frame_rule shared_table_rule(struct shared_table *table, uint64_t file_address);
