/* OpenTelemetry's profiles, as opentelemetry-proto 1.10 and 1.11 have them: a resource for each
 * process, with a profile for each event. The bytes of a file are those of a request. */
#pragma once

#include "symbolizer/report/report.h"

report_writer otlp_write;

struct otlp_options {
    /* Further attributes of every resource, each `name=value`. One may replace an own one. */
    const char *const *labels;
    size_t label_count;
    /* Takes only one of this many shares of the stacks, unless that is 0. */
    uint32_t share_count;
    uint32_t share;
};

/* Adds the message to `out`, and how many samples it stands for to `*sample_count`. */
int otlp_encode(const struct report *report, const struct otlp_options *options, struct buffer *out,
                double *sample_count, struct error *error);
