/* The counters of quality.h, for inputs that have only our marker frames to show their quality. */
#pragma once

#include "symbolizer/profile/profile.h"

/* Counts `sample` under `marker`, such as `[lost]`. Any other text counts nothing. */
void marker_count(struct profile *profile, const char *marker, const struct profile_sample *sample);
