/* Rebuilds a segment's stack tree in a profile: the reverse of profile/recording_stacks.h.
 *
 * Whatever was defined in a lost block becomes a marker frame. */
#pragma once

#include "symbolizer/formats/recording/recording_block.h"
#include "symbolizer/profile/profile.h"
#include "symbolizer/profile/quality.h"

#define DAMAGE_CAUSE "damaged recording"
#define DAMAGE_MARKER MARKER_INCOMPLETE_PREFIX DAMAGE_CAUSE "]"

struct decoded_stack {
    /* In the profile. */
    uint32_t id;
    /* It has a marker in place of lost frames. */
    bool damaged;
};

struct stack_decoder;

struct stack_decoder *stack_decoder_new(struct profile *profile);
void stack_decoder_free(struct stack_decoder *decoder);

/* Adds a block's stacks. A malformed block leaves one of its cursors failed. */
void stack_decoder_read(struct stack_decoder *decoder, struct recording_content *content);

/* The stack of the block's next sample, taken from `column`. */
struct decoded_stack stack_decoder_next(struct stack_decoder *decoder, struct cursor *column);
