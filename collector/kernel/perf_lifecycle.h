/* perf's records of what processes do: map code, fork, exec, take a name and exit. */
#pragma once

#include "collector/kernel/observation.h"
#include "collector/kernel/perf_rings.h"

struct perf_event_attr perf_lifecycle_attributes(void);

/* A perf_record_visitor whose context is an observation_list. */
void perf_lifecycle_visit(void *observations, int cpu, const struct perf_event_header *header,
                          struct cursor *body);
