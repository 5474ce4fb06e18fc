/* Finds an exported thread-local variable in a running process. It reads the tables that the
 * dynamic linker has used and filled in there, and trusts none of them. */
#pragma once

#include "bpf/tags.h"
#include "symbolizer/arch/snapshot.h"
#include "symbolizer/unwind/address_space.h"

/* How a file that defines the variable reaches it. */
struct variable_access {
    enum {
        ACCESS_ABSENT,
        /* It is there, but no relocation names it. */
        ACCESS_UNSUPPORTED,
        /* In the program's own block: `value` is the offset from the thread pointer. */
        ACCESS_FIXED,
        /* For these, `value` is the address of the words that the linker fills in. */
        ACCESS_OFFSET,
        ACCESS_MODULE,
        ACCESS_DESCRIPTOR,
    } kind;
    uint64_t value;
};

/* `mapping` has a module. A file without such variables costs two reads. */
struct variable_access thread_variable_find(struct memory_reader memory,
                                            const struct mapping *mapping, const char *name);
/* False while the linker has not filled in the words, which it may put off until their first use.
 */
bool thread_variable_resolve(struct memory_reader memory, struct variable_access access,
                             struct sampler_thread_variable *variable);
