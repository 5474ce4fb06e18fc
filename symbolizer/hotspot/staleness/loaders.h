/* Which classes a JVM never unloads: those of its built-in class loaders, unless they are hidden. A
 * loader is the address of its ClassLoaderData. */
#pragma once

#include "symbolizer/hotspot/layout/objects.h"

/* Boot, platform and application. */
enum { BUILT_IN_LOADER_COUNT = 3 };

struct loaders {
    struct objects *objects;

    /* Private. Those that have been recognised, the boot loader first, and the last that was not.
     */
    uint64_t built_in[BUILT_IN_LOADER_COUNT];
    uint64_t other;
    uint64_t other_batch;
};

/* False if in doubt. The class may be gone already, and its loader's memory may hold anything. */
bool loaders_keep_for_good(struct loaders *loaders, uint64_t loader, uint64_t class,
                           uint64_t batch);
