/* Private to selection.c: the test that each sample has to pass, prepared so that it is a few table
 * look-ups. */
#pragma once

#include "symbolizer/profile/selection.h"

struct selection_filter {
    /* Marks by the profile's ids. */
    uint8_t *stacks;
    uint8_t *threads;
    uint8_t *tags;
    unsigned states;
    /* The event whose samples last from their time on, or UINT32_MAX. */
    uint32_t lasting_event;
    bool has_range;
    uint64_t from_ns;
    uint64_t to_ns;
    /* Every sample passes whole. */
    bool keeps_all;
};

struct selection_filter *selection_filter_new(const struct profile *profile,
                                              const struct selection_options *options,
                                              const struct naming_options *shown);
void selection_filter_free(struct selection_filter *filter);

bool selection_filter_keeps_process_of(const struct selection_filter *filter, uint32_t thread);
/* Whether any of `sample` is selected. Cuts a run of samples to the time range. A stall that
 * is partly in it stays whole. */
bool selection_filter_apply(const struct selection_filter *filter, struct profile_sample *sample);
