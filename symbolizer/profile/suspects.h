/* A stack whose innermost Java frames are an estimate ends in frames of the kind FRAME_SUSPECT: the
 * other methods that may have been running in their place, the likeliest last. If there are none,
 * it ends in one such frame without a name. They are no part of the stack that a report shows. */
#pragma once

#include "symbolizer/profile/profile.h"

enum { SUSPECT_LIMIT = 8 };

/* In a collapsed file they are one frame, the likeliest first: `[approximate: or A.b, C.d]`. */
#define SUSPECTS_PREFIX "[approximate: or "
#define SUSPECTS_SEPARATOR ", "

static inline bool suspects_end(const struct profile *profile, uint32_t stack)
{
    return stack && profile->frames.items[profile->stacks.items[stack].frame].kind == FRAME_SUSPECT;
}

static inline uint32_t suspects_strip(const struct profile *profile, uint32_t stack)
{
    while (suspects_end(profile, stack))
        stack = profile->stacks.items[stack].parent;
    return stack;
}

static inline bool suspects_are_named(const struct profile *profile, uint32_t stack)
{
    if (!suspects_end(profile, stack))
        return false;
    uint32_t function = profile->frames.items[profile->stacks.items[stack].frame].function;
    return profile->functions.items[function].name != 0;
}
