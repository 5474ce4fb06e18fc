/* Ends a walk through generated code that garbage leads in a circle, or upwards without end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* An adapter may keep the stack pointer. */
    MOST_STEPS_IN_PLACE = 4,
    /* All frames that a deoptimisation is building, one for each inlined method, show as one. */
    MOST_STEPS_WITHOUT_FRAME = 256,
};

/* Starts zeroed. */
struct walk_progress {
    uint64_t highest_sp;
    size_t most_frames;
    size_t steps_in_place;
    size_t steps_without_frame;
};

/* Whether the walk may take a step from here. */
static inline bool walk_progresses(struct walk_progress *progress, uint64_t sp, size_t frame_count)
{
    progress->steps_in_place++;
    progress->steps_without_frame++;
    if (sp > progress->highest_sp) {
        progress->highest_sp = sp;
        progress->steps_in_place = 0;
    }
    if (frame_count > progress->most_frames) {
        progress->most_frames = frame_count;
        progress->steps_without_frame = 0;
    }
    return progress->steps_in_place <= MOST_STEPS_IN_PLACE &&
           progress->steps_without_frame <= MOST_STEPS_WITHOUT_FRAME;
}
