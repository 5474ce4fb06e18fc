/* Turns a chunk's constants into a profile's texts, frames, stacks and threads: each once, and only
 * when an event uses it. Every function takes the field of `object` that has `role`. */
#pragma once

#include "symbolizer/input/jfr/chunk.h"
#include "symbolizer/input/jfr/object.h"
#include "symbolizer/profile/profile.h"

/* The field is absent or null, or the chunk lacks its constant. */
#define JFR_MISSING UINT32_MAX

struct jfr_resolver;

struct jfr_resolver *jfr_resolver_new(struct jfr_chunk *chunk, struct profile *profile);
void jfr_resolver_free(struct jfr_resolver *resolver);

/* A string, or a constant that only wraps one; empty if it is missing. It lives as long as the
 * profile. */
const char *jfr_resolve_text(struct jfr_resolver *resolver, const struct jfr_object *object,
                             enum jfr_role role);
enum thread_state jfr_resolve_state(struct jfr_resolver *resolver, const struct jfr_object *object,
                                    enum jfr_role role);
/* The FRAME_CLASS frame for a class or a class's name, or JFR_MISSING. */
uint32_t jfr_resolve_class(struct jfr_resolver *resolver, const struct jfr_object *object,
                           enum jfr_role role);
/* Or JFR_MISSING. A thread that does not name its own process belongs to `process`, which may be
 * PROFILE_NO_PROCESS. */
uint32_t jfr_resolve_thread(struct jfr_resolver *resolver, const struct jfr_object *object,
                            enum jfr_role role, uint32_t process);
uint32_t jfr_unknown_thread(struct jfr_resolver *resolver, uint32_t process);

struct jfr_stack {
    /* Or JFR_MISSING. */
    uint32_t id;
    bool is_truncated;
    /* The chunk lacks one of its methods, which shows as `[unknown]`. */
    bool has_holes;
};
struct jfr_stack jfr_resolve_stack(struct jfr_resolver *resolver, const struct jfr_object *object,
                                   enum jfr_role role);
