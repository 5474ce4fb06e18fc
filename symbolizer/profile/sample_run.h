/* Runs of equal samples, which `profile_sample.span_ns` describes. */
#pragma once

#include "symbolizer/profile/sample_log.h"

#include <stdbool.h>

static inline bool sample_is_run(const struct profile_sample *sample)
{
    return sample->span_ns && sample->count >= 2 && sample->count < 0x1p63;
}

/* Keeps the samples from `from_ns` up to `to_ns`, with their part of the weight: the parts of
 * adjoining ranges add up exactly. Returns false, and changes nothing, if there are none. */
bool sample_run_cut(struct profile_sample *run, uint64_t from_ns, uint64_t to_ns);
