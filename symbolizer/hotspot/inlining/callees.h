/* Which method a call in bytecode can have reached, where the compiled code holds no such call. */
#pragma once

#include "symbolizer/hotspot/inlining/bytecodes.h"
#include "symbolizer/hotspot/walk/nmethod.h"

enum { CALLEE_LIMIT = 3 };

struct callees {
    struct methods *methods;
    /* Roughly what the cache takes. */
    size_t bytes;

    /* Private. From the address of a Method or a Klass to its `struct members`. */
    struct hash_map by_owner;
    VECTOR(struct member) members;
    uint64_t unloading_epoch;
};

struct callee_list {
    size_t count;
    uint64_t addresses[CALLEE_LIMIT];
    /* The method is native, or one that the compilers know by heart. */
    bool is_intrinsic;
};

void callees_init(struct callees *callees, struct methods *methods);
/* Leaves `callees` empty and usable. */
void callees_clear(struct callees *callees);

/* The Methods that `call` in `caller` may run. Virtual calls are matched against the methods and
 * classes that `nmethod` mentions: inlining one takes a check of the class, or a dependency on the
 * method. There are none for a call that has never run. */
struct callee_list callees_find(struct callees *callees, const struct nmethod *nmethod,
                                const struct method *caller, const struct bytecode *call);
