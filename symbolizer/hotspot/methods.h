/* The names and line numbers of a JVM's methods, by the address of their Method. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/string_table.h"
#include "symbolizer/hotspot/activity.h"
#include "symbolizer/hotspot/loaders.h"
#include "symbolizer/profile/walked_stack.h"

enum { METHOD_NATIVE = 0x100 };

struct method_line {
    uint16_t bytecode_index;
    uint16_t line;
};

struct method {
    struct java_method names;
    /* Where its bytecodes are, and its ConstantPoolCache: an interpreted frame points to both. */
    uint64_t code;
    uint32_t code_size;
    uint64_t pool_cache;

    /* Private. */
    VECTOR(struct method_line) lines;
    /* A hash of where its names are in the JVM. */
    uint64_t fingerprint;
    /* Its Klass, and the loader of that. */
    uint64_t holder;
    uint64_t loader;
    /* Tells the redefinitions of its class apart. */
    uint32_t edition;
    /* No other method has been in its place since then. */
    uint64_t in_place_from_ns;
    /* The time of the last sample for which it was found. */
    uint64_t ran_ns;
    uint64_t checked_ns;
    /* The epoch of unloadings in which it is known to have been alive, or 0. */
    uint64_t alive_epoch;
    /* The same for successions. */
    uint64_t succession_epoch;
};

struct methods {
    struct jvm *jvm;
    struct activity *activity;
    struct loaders *loaders;
    /* Roughly what the cache takes. */
    size_t bytes;

    /* Private. A method that was replaced stays in `all`, since frames may point to it. */
    struct hash_map by_address;
    VECTOR(struct method *) all;
    struct string_table *texts;
    struct buffer scratch;
};

void methods_init(struct methods *methods, struct activity *activity, struct loaders *loaders);
void methods_free(struct methods *methods);

/* The method that was at `address` at `time_ns`, or NULL if that is not certain. `struct activity`
 * can miss that a class was redefined: `recheck` looks at the Method itself, for a caller that
 * keeps the result or has evidence against the cached one. */
const struct method *methods_find(struct methods *methods, uint64_t address, uint64_t time_ns,
                                  bool recheck);
/* The same for a caller that has nothing but the address, and so cannot tell a successor. */
const struct method *methods_find_unconfirmed(struct methods *methods, uint64_t address,
                                              uint64_t time_ns);

/* 0 if unknown. */
uint32_t method_line(const struct method *method, uint32_t bytecode_index);
