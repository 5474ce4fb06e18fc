/* The room in a JVM's Java heap, from the state of its collector, and in its Metaspace. */
#pragma once

#include "symbolizer/hotspot/layout/flags.h"

/* As `hotspot_heap`. */
bool heap_read(struct flags *flags, struct hotspot_heap *heap);
/* As `hotspot_metaspace`. */
bool heap_read_metaspace(struct jvm *jvm, const struct hotspot_target *target,
                         uint64_t *committed_bytes);
