/* Finds methods by name and signature in a Klass and its superclasses. A Method counts as a class
 * that declares only itself, and anything else as an empty one. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/hotspot/layout/jvm.h"

/* The addresses of two Symbols, which the JVM keeps unique. */
struct selector {
    uint64_t name;
    uint64_t signature;
};

struct member {
    uint64_t method;
    /* As in `struct body`. */
    bool is_intrinsic;

    /* Private. Members with one selector form a list. */
    uint32_t owner;
    uint32_t next;
};

struct owners {
    /* NULL until `owners_learn`. */
    struct jvm *jvm;

    /* Private. Id 0 is no owner and no member. */
    struct hash_map ids;
    /* A Method starts with a pointer to its C++ class's virtual functions. Those that come from a
     * CDS archive have another. */
    uint64_t method_marks[2];
    VECTOR(struct owner) all;
    VECTOR(struct member) members;
    /* From a selector to the first of its members. */
    struct hash_map by_selector;
    struct selector wanted;
    uint32_t search_number;
};

void owners_init(struct owners *owners);
/* Leaves `owners` empty and usable. */
void owners_clear(struct owners *owners);
size_t owners_bytes(const struct owners *owners);

/* Learns from the Method at `address` to tell others. Returns whether that was news: what has been
 * found so far may then lack some. */
bool owners_learn(struct owners *owners, struct jvm *jvm, uint64_t address);
bool owners_is_method(const struct owners *owners, uint64_t address);

/* Holds until `owners_clear`. Reads nothing. */
uint32_t owners_id(struct owners *owners, uint64_t address);
/* Says what `owners_find` is to look for. */
void owners_want(struct owners *owners, struct selector selector);
/* The wanted method that is not abstract, or NULL. It holds until the next call. */
const struct member *owners_find(struct owners *owners, uint32_t id);

/* The word at `index` in a ConstantPool. */
static inline uint64_t pool_slot(struct jvm *jvm, uint64_t pool, uint16_t index)
{
    return jvm_word(jvm, pool + jvm_value(jvm, FIELD_POOL_BYTES) + index * sizeof(uint64_t));
}
