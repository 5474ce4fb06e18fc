/* Turns a chunk's constants into a profile's texts, frames and threads: each once, and only
 * when an event uses it. Every function takes the field of `object` that has `role`. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/formats/jfr/reader/chunk.h"
#include "symbolizer/formats/jfr/reader/object.h"
#include "symbolizer/profile/profile.h"

/* The field is absent or null, or the chunk lacks its constant. */
#define JFR_MISSING UINT32_MAX

struct jfr_resolver {
    struct jfr_chunk *chunk;
    struct profile *profile;
    /* Whether a constant that the chunk lacks was lost, and not just never written. */
    bool is_broken;
    /* Scratch space, for the owner to free. */
    struct buffer text;
};

/* A file chooses its fields' types, so one constant could be asked for as two things. */
enum jfr_resolution {
    JFR_RESOLVED_TEXT = 1,
    JFR_RESOLVED_STATE,
    JFR_RESOLVED_CLASS,
    JFR_RESOLVED_THREAD,
    JFR_RESOLVED_STACK,
    /* This bit and those above it are free for flags. */
    JFR_RESOLVED_FLAG = 0x100,
};

static inline bool jfr_is_resolved(const struct jfr_constant *constant, enum jfr_resolution as)
{
    return constant && constant->resolved_as % JFR_RESOLVED_FLAG == as;
}

/* NULL if it is missing. */
struct jfr_constant *jfr_find_constant(const struct jfr_resolver *resolver,
                                       const struct jfr_object *object, enum jfr_role role);
/* Whether it is missing because the chunk is cut or damaged. */
bool jfr_is_lost(const struct jfr_resolver *resolver, const struct jfr_object *object,
                 enum jfr_role role);
/* Reads the constant into `target`. Returns false if it is missing. */
bool jfr_follow(const struct jfr_resolver *resolver, const struct jfr_object *object,
                enum jfr_role role, struct jfr_object *target);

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
/* Of a stack's frame, or an event with a method, itself: JFR_MISSING if the chunk lacks a part of
 * its method. */
uint32_t jfr_resolve_frame(struct jfr_resolver *resolver, const struct jfr_object *source);
