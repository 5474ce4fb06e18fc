/* The bytecodes that can run between the landmarks before an instruction and those after it. */
#pragma once

#include "symbolizer/hotspot/inlining/landmarks.h"

struct stretch_step {
    struct position position;
    /* As in `struct bytecode`, but never 0. */
    uint32_t cost;
    /* How many of the stretch's loops it is in. */
    uint32_t loop_depth;
    /* A call that the machine code does not make, to a method that cannot be told: its receiver or
     * method handle is a constant. */
    bool is_opaque;
};

/* Roughly in the order of running. */
typedef VECTOR(struct stretch_step) stretch;

/* The memory that a search works in, which is kept from one to the next. */
struct flood;

struct flood *flood_new(void);
void flood_free(struct flood *flood);

/* Appends them. If the bytecodes have no such way, as when a compiler has moved code, appends the
 * landmarks alone. */
void stretch_between(struct flood *flood, struct inline_tree *tree,
                     const struct surroundings *around, stretch *out);
/* Appends all that can run from the compiled method's start. */
void stretch_of_method(struct flood *flood, struct inline_tree *tree, stretch *out);
