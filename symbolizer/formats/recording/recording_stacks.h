/* Encodes the growth of a profile's stack tree, with the names that it needs, as columns.
 *
 * A node's function is given by its place among the functions that its parent's line has called,
 * and its line by its place among the lines of that function. Both are mostly 0 or 1. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/profile.h"

struct stack_encoder;

struct stack_encoder *stack_encoder_new(void);
void stack_encoder_free(struct stack_encoder *encoder);

/* Adds the stacks that are new since the last call to `sections`, which is indexed by tag, and
 * their new names to `text`. */
void stack_encoder_take(struct stack_encoder *encoder, const struct profile *profile,
                        struct buffer *sections, struct buffer *text);

/* What stands for `stack` in the column of samples. Call it for each sample in turn. */
uint64_t stack_encoder_refer(struct stack_encoder *encoder, uint32_t stack);
