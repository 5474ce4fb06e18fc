/* Where a profile goes in Grafana Pyroscope: the URL of its ingest API, and the series' labels. */
#pragma once

#include "collector/export/push_target.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/profile.h"

/* Adds `service{host=alpha,container=4f2a}`. Processes for which it is equal share a series. */
void pyroscope_target_add_series(const struct push_target *target, const struct profile *profile,
                                 uint32_t process, struct buffer *out);
/* Adds an event's name in the characters that the server takes in a sample type. */
void pyroscope_add_sample_type(const char *event, struct buffer *out);

/* Release with free(). */
char *pyroscope_target_url(const struct push_target *target, const char *series, uint64_t start_ns,
                           uint64_t end_ns);
