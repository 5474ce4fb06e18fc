/* The instructions of a compiled method whose bytecode is known even without DebugNonSafepoints:
 * calls, polls, and the checks that lead to an uncommon trap or a slow path. */
#pragma once

#include "symbolizer/hotspot/inlining/inline_tree.h"
#include "symbolizer/hotspot/walk/blobs.h"

enum { LANDMARK_LIMIT = 6 };

enum landmark_kind { LANDMARK_CHECK, LANDMARK_CALL, LANDMARK_ENTRY, LANDMARK_RETURN };

struct landmark {
    enum landmark_kind kind;
    struct position position;
    /* Along the control flow. */
    uint32_t distance_bytes;
    /* In the code: its start if it comes before, and else its end. */
    uint32_t far_offset;
};

struct landmark_list {
    size_t count;
    /* The nearest comes first. */
    struct landmark items[LANDMARK_LIMIT];
};

/* The last landmarks that can have run before an instruction, and the next ones. */
struct surroundings {
    struct landmark_list before;
    struct landmark_list after;
    /* If the instruction is in a loop without landmarks: its length, and how far into it. */
    uint32_t loop_bytes;
    uint32_t into_loop_bytes;
};

/* The least machine code in which the instruction lies. */
static inline uint32_t surroundings_span_bytes(const struct surroundings *around)
{
    return (around->before.count ? around->before.items[0].distance_bytes : 0) +
           (around->after.count ? around->after.items[0].distance_bytes : 0) + around->loop_bytes;
}

/* The control flow of one compiled method. */
struct landmarks {
    /* Roughly what it takes. */
    size_t bytes;

    /* Private. */
    VECTOR(struct flow_mark) marks;
    VECTOR(struct flow_join) joins;
    uint16_t search_number;
};

/* Also adds the safepoints to `tree`. Among other points, only those with values count. */
void landmarks_read(struct landmarks *landmarks, struct blobs *blobs, struct inline_tree *tree,
                    bool has_other_points);
void landmarks_free(struct landmarks *landmarks);

struct surroundings landmarks_around(struct landmarks *landmarks, struct inline_tree *tree,
                                     uint32_t code_offset);
