/* ZGC's references. They carry a colour, and one of an outdated colour may still lead to where its
 * object was before the last collection moved it. */
#pragma once

#include "symbolizer/hotspot/layout/jvm.h"

struct zgc {
    struct jvm *jvm;
    bool generational;
    /* Of the bits that mark a reference as outdated. */
    uint64_t stale_mask_address;

    /* Private. */
    enum field first_field;
    uint64_t offset_mask;
    /* From 2 MB granules to their forwarding tables: of the heap, or of the young and the old
     * generation. 0 if unknown. */
    uint64_t forwarding_maps[2];
};

void zgc_init(struct zgc *zgc, struct jvm *jvm, bool generational);
/* The address of the object that `reference` means. */
uint64_t zgc_resolve(const struct zgc *zgc, uint64_t reference);
/* For generational ZGC, whose stacks hold addresses without a colour. */
bool zgc_has_moved(const struct zgc *zgc, uint64_t from_address, uint64_t to_address);
