/* Adds a chunk's events to a profile, as samples. */
#pragma once

#include "symbolizer/formats/jfr/reader/chunk.h"
#include "symbolizer/formats/jfr/reader/native_blocks.h"
#include "symbolizer/formats/jfr/reader/nested_calls.h"
#include "symbolizer/formats/jfr/reader/stalls.h"

/* What lasts from one chunk of a file to the next. */
struct jfr_progress {
    /* The JVM of the chunk before, or PROFILE_NO_PROCESS. */
    uint32_t process;
    /* Events of a cut or damaged chunk whose thread or stack was lost with it. */
    uint64_t events_left_out;
    /* What the JVM itself says that it dropped. */
    uint64_t dropped_bytes;
    /* In the chunks whose exceptions are throttled: the JVM's own count, and the events. */
    uint64_t exceptions_made;
    uint64_t exceptions_kept;
    /* For the owner to free. */
    struct jfr_nested_calls calls;
    struct jfr_pauses pauses;
    struct jfr_joints joints;
    struct jfr_native_blocks blocks;
    /* In any chunk so far. The two CPU samplers tick apart, so a short chunk may have only one. */
    bool has_cpu_samples;
};

void jfr_events_read(struct jfr_chunk *chunk, struct profile *profile,
                     struct jfr_progress *progress);
