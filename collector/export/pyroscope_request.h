/* Cuts a period's profile into requests for Pyroscope's ingest API: a pprof body for each series
 * and event, and several where one would break the server's default limits. */
#pragma once

#include "collector/export/pyroscope_target.h"

struct pyroscope_request {
    char *url;
    struct buffer body;
    uint64_t samples;
    /* Unix time. The server refuses what is too old. */
    uint64_t start_ns;
    /* At least what the server's rate limit counts: the unpacked body and the labels. */
    uint64_t charged_bytes;
    unsigned failures;
};
typedef VECTOR(struct pyroscope_request) pyroscope_requests;

void pyroscope_request_free(struct pyroscope_request *request);

/* Appends to `requests`. What it appended stays there on failure too. They start no more than
 * `period_ns` before the profile's end, whatever older samples it holds. */
int pyroscope_requests_add(const struct pyroscope_target *target, const struct profile *profile,
                           uint64_t period_ns, pyroscope_requests *requests, struct error *error);
