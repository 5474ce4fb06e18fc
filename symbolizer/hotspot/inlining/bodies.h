/* What the estimate needs of a Method, by its address. It follows far more methods than it names,
 * and names take most of the reads. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/hotspot/layout/jvm.h"

struct body {
    uint64_t pool;
    uint16_t name_index;
    uint16_t signature_index;
    uint16_t code_size;
    bool is_abstract;
    /* It is native, or one that the compilers know by heart. */
    bool is_intrinsic;
    uint64_t code;
};

/* False unless a Method seems to be at `address`. */
bool body_read(struct jvm *jvm, uint64_t address, struct body *out);

/* The interpreter rewrites bytecodes as they first run, so a copy serves only the compilations that
 * were queued before it was made. */
struct body_copy {
    struct body body;
    uint32_t last_compile_id;
    uint8_t bytecodes[];
};

struct bodies {
    /* Roughly what the cache takes. */
    size_t bytes;

    /* Private. A copy that was replaced stays in `all`. */
    struct hash_map by_address;
    VECTOR(struct body_copy *) all;
};

void bodies_init(struct bodies *bodies);
/* Leaves `bodies` empty and usable. */
void bodies_clear(struct bodies *bodies);

/* A copy for the compilation `compile_id`, or NULL. It lives until `bodies_clear`. The JVM has
 * given out all ids up to `last_compile_id`. */
const struct body_copy *bodies_find(struct bodies *bodies, struct jvm *jvm, uint64_t address,
                                    uint32_t compile_id, uint32_t last_compile_id);
