/* Pairs async-profiler's profiler.Malloc and profiler.Free events by their addresses. The blocks
 * that are left at the end of a file are its `nativeleak`. */
#pragma once

#include "symbolizer/profile/profile.h"

struct jfr_native_call {
    uint64_t address;
    /* Of a free, only the time is set. */
    struct profile_sample sample;
    bool is_free;
    /* In the chunk. */
    size_t index;
};

/* Starts as all zeros. */
struct jfr_native_blocks {
    /* Of the chunk in hand, whose threads' events are in no common order. */
    VECTOR(struct jfr_native_call) calls;
    /* From an address to the sample of its allocation. */
    struct hash_map live;
    /* Without any, the recording left frees out. */
    bool has_frees;
};

/* Does nothing for the address 0, which our own files have. */
void jfr_native_blocks_add(struct jfr_native_blocks *blocks, struct jfr_native_call call);
void jfr_native_blocks_end_chunk(struct jfr_native_blocks *blocks);
/* Adds the samples, and frees all. */
void jfr_native_blocks_move(struct jfr_native_blocks *blocks, struct profile *profile);
