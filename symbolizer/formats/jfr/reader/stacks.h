/* Turns a chunk's stack constants into a profile's stacks: each once, and only when an event uses
 * it. Most of a big file is stacks, so this is where the time goes. */
#pragma once

#include "symbolizer/formats/jfr/reader/resolver.h"

struct jfr_stack {
    /* Or JFR_MISSING. */
    uint32_t id;
    /* Its root is a marker. */
    bool is_marked;
    /* The chunk lacks one of its methods, which shows as `[unknown]`. */
    bool has_holes;
};

struct jfr_stacks;

struct jfr_stacks *jfr_stacks_new(struct jfr_resolver *resolver);
void jfr_stacks_free(struct jfr_stacks *stacks);

/* Only a hint. Stacks lie far apart, and several can be fetched in the time of one. */
void jfr_stacks_prefetch(const struct jfr_stacks *stacks, const struct jfr_object *events,
                         size_t count);
struct jfr_stack jfr_stacks_resolve(struct jfr_stacks *stacks, const struct jfr_object *event,
                                    enum jfr_role role);
