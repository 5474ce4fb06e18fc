/* From the Method that an interpreted frame holds to the id by which the agent has named it.
 *
 * This reads a few fields that have not moved since JDK 8, and none of the rest that the walker
 * needs. */
#pragma once

#include "symbolizer/hotspot/hotspot.h"

struct method_ids;

/* Whatever the JVM's tables lack is never found. */
struct method_ids *method_ids_new(const struct hotspot_target *target);
void method_ids_free(struct method_ids *ids);

struct identified_method {
    uint64_t id;
    /* Its bytecodes, and what its frames hold as their ConstantPoolCache. */
    uint64_t code;
    uint64_t code_bytes;
    uint64_t pool_cache;
};

/* What the Method at `address` was at some moment after `time_ns`. Its id is 0 if it is none. */
struct identified_method method_ids_find(struct method_ids *ids, uint64_t address,
                                         uint64_t time_ns);
