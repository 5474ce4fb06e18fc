/* The names and line numbers of a JVM's methods, by the address of their Method. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/hotspot/staleness/staleness.h"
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
    /* A hash of where its ConstMethod and its names are. */
    uint64_t fingerprint;
    /* Its InstanceKlass, and the ClassLoaderData of that. */
    uint64_t holder;
    uint64_t loader;
    /* A redefinition of its class raises this. */
    uint32_t pool_version;
    /* The last batch that compared the fingerprint. */
    uint64_t compared_batch;
    struct sighting sighting;
    /* What `names` points to. */
    char texts[];
};

struct methods {
    struct jvm *jvm;
    struct staleness *staleness;
    /* Roughly what the cache takes. */
    size_t bytes;

    /* Private. A method that was replaced stays in `all`, since frames may point to it. */
    struct hash_map by_address;
    VECTOR(struct method *) all;
    struct buffer scratch;
};

void methods_init(struct methods *methods, struct staleness *staleness);
void methods_free(struct methods *methods);

/* The Method that was at `address` at `time_ns`, or NULL if that is not certain. `recheck` looks at
 * the Method itself once a batch, for a caller that has evidence against the cached one. */
const struct method *methods_find(struct methods *methods, uint64_t address, uint64_t time_ns,
                                  bool recheck);
/* The same for a caller that keeps the result. It looks at a Method that can have been freed. */
const struct method *methods_find_to_keep(struct methods *methods, uint64_t address,
                                          uint64_t time_ns);
/* The same for a method that the interpreter is entering, of which only the address is known. */
const struct method *methods_find_entered(struct methods *methods, uint64_t address,
                                          uint64_t time_ns);
/* The Method that is at `address` now, or NULL: for a caller that knows it to be alive. */
const struct method *methods_find_current(struct methods *methods, uint64_t address);

/* Reads the Method at `address`, and the ConstMethod that it points to. */
bool method_read_records(struct jvm *jvm, uint64_t address, struct jvm_record *method,
                         struct jvm_record *const_method);
/* 0 if unknown. */
uint32_t method_line(const struct method *method, uint32_t bytecode_index);
