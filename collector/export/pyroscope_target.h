/* Where a profile goes in Grafana Pyroscope: the URL of its ingest API, and the series' labels. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/error.h"
#include "symbolizer/profile/profile.h"

struct pyroscope_target {
    /* Ends in `/ingest`. */
    char *endpoint;
    /* Each `name=value`. */
    VECTOR(char *) labels;
};

/* `url` is the server's, with or without `/ingest`. Free the target either way. */
int pyroscope_target_init(struct pyroscope_target *target, const char *url,
                          const char *const *labels, size_t label_count, struct error *error);
void pyroscope_target_free(struct pyroscope_target *target);

/* Adds `service{host=alpha,container=4f2a}`. Processes for which it is equal share a series. */
void pyroscope_target_add_series(const struct pyroscope_target *target,
                                 const struct profile *profile, uint32_t process,
                                 struct buffer *out);
/* Adds an event's name in the characters that the server takes in a sample type. */
void pyroscope_add_sample_type(const char *event, struct buffer *out);

/* Release with free(). */
char *pyroscope_target_url(const struct pyroscope_target *target, const char *series,
                           uint64_t start_ns, uint64_t end_ns);
