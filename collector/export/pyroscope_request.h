/* Cuts a period's profile into requests for Pyroscope's ingest API: a pprof body for each series
 * and event, and several where one would break the server's default limits. */
#pragma once

#include "collector/export/push_request.h"
#include "collector/export/pyroscope_target.h"

/* Appends to `requests`. What it appended stays there on failure too. They start no more than
 * `period_ns` before the profile's end, whatever older samples it holds. */
int pyroscope_requests_add(const struct push_target *target, const struct profile *profile,
                           uint64_t period_ns, push_requests *requests, struct error *error);
