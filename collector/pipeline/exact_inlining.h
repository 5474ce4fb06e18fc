/* Keeps a JVM's DebugNonSafepoints on while it is recorded, by writing that one byte.
 *
 * The JVM reads the flag as each compilation begins. With it, the code is the same, but its debug
 * information tells which inlined method each instruction belongs to. */
#pragma once

#include "collector/process/image.h"

enum inlining { INLINING_APPROXIMATE, INLINING_EXACT_FOR_NEW_CODE, INLINING_EXACT };

/* All zeros to begin with. */
struct exact_inlining {
    enum inlining state;
    /* Of the flag, if we have turned it on. */
    uint64_t address;
    uint64_t next_look_ns;
};

/* Brings `state` up to date. A value that the JVM's user has chosen is left alone. */
void exact_inlining_keep(struct exact_inlining *inlining, struct image *image,
                         struct hotspot *hotspot, bool may_write, uint64_t now_ns);
/* Turns the flag off again, if we had turned it on. */
void exact_inlining_end(struct exact_inlining *inlining, struct image *image);
