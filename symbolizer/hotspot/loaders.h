/* Which classes a JVM never unloads: those of its built-in class loaders, unless they are hidden. A
 * loader is the address of its ClassLoaderData. */
#pragma once

#include "symbolizer/hotspot/objects.h"

/* Platform and application. */
enum { BUILT_IN_LOADER_COUNT = 2 };

struct loaders {
    struct objects *objects;

    /* Private. Those that have been recognised. */
    uint64_t boot;
    uint64_t built_in[BUILT_IN_LOADER_COUNT];
    size_t built_in_count;
};

/* False if in doubt. The class may be gone already, and its loader's memory may hold anything. */
bool loaders_keep_for_good(struct loaders *loaders, uint64_t loader, uint64_t class);
