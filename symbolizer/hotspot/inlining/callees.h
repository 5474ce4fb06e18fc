/* Which method a call in bytecode can have reached, where the compiled code holds no such call. */
#pragma once

#include "symbolizer/hotspot/inlining/bodies.h"
#include "symbolizer/hotspot/inlining/bytecodes.h"
#include "symbolizer/hotspot/inlining/owners.h"
#include "symbolizer/hotspot/walk/blobs.h"

enum { CALLEE_LIMIT = 3 };

struct callees {
    struct blobs *blobs;
    struct methods *methods;
    /* Grows when the cache is emptied, which ends the life of its bodies and of owners' ids. */
    uint32_t generation;

    /* Private. */
    struct bodies bodies;
    struct owners owners;
    /* From an entry of a ConstantPoolCache to a `struct call`. */
    struct hash_map calls;
    uint32_t unloadings;
};

struct callee_list {
    uint64_t addresses[CALLEE_LIMIT];
    uint8_t count;
    /* The method is native, or one that the compilers know by heart. */
    bool is_intrinsic;
};

/* The owners' ids of an nmethod's metadata. It starts empty, and is filled when first needed. */
typedef VECTOR(uint32_t) mention_list;

void callees_init(struct callees *callees, struct blobs *blobs, struct methods *methods);
/* Leaves `callees` empty and usable. */
void callees_clear(struct callees *callees);
/* Does so if it takes more than `most_bytes`, or if classes may have been unloaded. */
void callees_trim(struct callees *callees, size_t most_bytes);

/* Call this once before asking about `nmethod`. It may empty the cache. */
void callees_meet(struct callees *callees, const struct nmethod *nmethod);
/* Of a Method that `nmethod` keeps alive, or NULL. */
const struct body_copy *callees_body(struct callees *callees, const struct nmethod *nmethod,
                                     uint64_t method);
/* The Methods that `bytecode` in `caller` may run. Virtual calls are matched against the methods
 * and classes that `nmethod` mentions: inlining one takes a check of the class, or a dependency on
 * the method. There are none for a call that has never run. */
struct callee_list callees_find(struct callees *callees, const struct nmethod *nmethod,
                                mention_list *mentions, const struct body *caller,
                                const struct bytecode *bytecode);
/* Whether the call is to an intrinsic that the compilers turn into a call of an arraycopy stub. */
bool callees_copies_array(struct callees *callees, const struct nmethod *nmethod,
                          const struct body *caller, const struct bytecode *bytecode);
