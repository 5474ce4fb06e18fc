/* Names the frames of one image, each once, into a dictionary of its own. Naming may read files, so
 * it happens before the recording is locked, and its ids outlive the recording's segments. */
#pragma once

#include "collector/pipeline/shared.h"
#include "collector/process/image.h"
#include "symbolizer/profile/walked_stack.h"

/* Frame ids of a namer's dictionary. The root comes first. */
typedef VECTOR(uint32_t) named_stack;

static inline void named_stack_append(named_stack *stack, const named_stack *more)
{
    for (size_t i = 0; i < more->count; i++)
        vector_push(stack, more->items[i]);
}

struct frame_namer;

/* Of `shared` it needs `settings` and `kernel_names`, and `recorder` unless the image is a JVM. */
struct frame_namer *frame_namer_new(struct session_shared *shared, const struct image *image);
void frame_namer_free(struct frame_namer *namer);

/* Holds frames and their functions only. */
const struct profile *frame_namer_dictionary(const struct frame_namer *namer);
/* Of the files that it has named frames in, as in build_ids.h. */
const struct buffer *frame_namer_build_ids(const struct frame_namer *namer);
/* Whether it has grown so large that its owner should start another. */
bool frame_namer_is_full(const struct frame_namer *namer);

/* These add at the leaf's end of `stack`. */
/* Starts with a marker if the walk fell short. Returns whether a frame lacks its name because its
 * file could not be read or parsed. */
bool frame_namer_add_walk(struct frame_namer *namer, const struct walked_stack *walk,
                          uint64_t time_ns, named_stack *stack);
/* Leaves out the innermost frames whose names begin as one in `machinery` does, which may be NULL.
 */
void frame_namer_add_kernel(struct frame_namer *namer, const struct observed_sample *sample,
                            const char *const *machinery, named_stack *stack);
void frame_namer_add_name(struct frame_namer *namer, const char *name, enum frame_kind kind,
                          named_stack *stack);
/* These come last. */
void frame_namer_add_suspects(struct frame_namer *namer, const struct walked_stack *walk,
                              named_stack *stack);

/* Rewrites a stack that `earlier` named. */
void frame_namer_adopt(struct frame_namer *namer, const struct frame_namer *earlier,
                       named_stack *stack);
