/* Makes a period's profile into requests for OTLP over HTTP: one, or several if it is large. */
#pragma once

#include "collector/export/push_request.h"
#include "collector/export/push_target.h"
#include "symbolizer/profile/profile.h"

/* As pyroscope_requests_add. The bodies are in gzip. */
int otlp_requests_add(const struct push_target *target, const struct profile *profile,
                      uint64_t period_ns, push_requests *requests, struct error *error);
