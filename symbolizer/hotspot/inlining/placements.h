/* Where in its inlined methods a compiled method was, when its debug information does not say: the
 * likeliest place, and the other methods that it may have been in. */
#pragma once

#include "symbolizer/hotspot/inlining/callees.h"
#include "symbolizer/hotspot/inlining/stretch.h"

#include <sys/queue.h>

struct placements {
    struct blobs *blobs;

    /* Private. */
    struct callees callees;
    /* From a blob to its `struct analysis *`. The list has the least recently used first. */
    struct hash_map analyses;
    TAILQ_HEAD(, analysis) by_use;
    size_t analysis_bytes;
    struct flood *flood;
    stretch steps;
    /* From an address to a `struct placement`, which points into the other two. */
    struct hash_map by_address;
    VECTOR(struct walked_frame) frames;
    VECTOR(const struct java_method *) suspects;
};

void placements_init(struct placements *placements, struct blobs *blobs, struct methods *methods);
/* Leaves `placements` empty and usable. It must be called when its blobs or methods are cleared. */
void placements_clear(struct placements *placements);

/* As hotspot_place. */
void placements_apply(struct placements *placements, struct walked_stack *stack, uint64_t time_ns);
/* For a JVM that cannot be read, where nothing can be estimated: marks a stack whose innermost
 * compiled frame makes a call that is no safepoint. Above an array copy, whose inlined methods are
 * wrong as often as not, only the compiled method stays. */
void placements_doubt_call(struct walked_stack *stack);
