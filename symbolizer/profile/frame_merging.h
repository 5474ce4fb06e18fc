/* Most distinct stacks of a long profile differ only in the lines and tiers of their Java frames.
 * If no report will show those, stacks are built of one frame for each method: the first that the
 * profile got. */
#pragma once

#include "symbolizer/base/id_index.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>

struct profile;

/* All zeros merges nothing. */
struct frame_merging {
    bool ignores_lines;
    /* Interpreted and native methods stay apart even so, since those cannot have been inlined. */
    bool ignores_tiers;
    /* The profile has grown large enough for it. */
    bool is_active;

    /* Private. By frame: the one that stands in for it. */
    VECTOR(uint32_t) stand_ins;
    struct id_index firsts;
};

/* Makes it active, and extends `stand_ins` to all the profile's frames. */
void frame_merging_update(struct frame_merging *merging, const struct profile *profile);
void frame_merging_free(struct frame_merging *merging);
