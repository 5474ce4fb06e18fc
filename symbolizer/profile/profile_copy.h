/* Carries an entry from one profile into another. */
#pragma once

#include "symbolizer/profile/profile.h"

/* The id in `to` of the frame that has id `frame` in `from`. */
uint32_t profile_copy_frame(struct profile *to, const struct profile *from, uint32_t frame);
uint32_t profile_copy_function(struct profile *to, const struct profile *from, uint32_t function);
