/* async-profiler writes the interval 0 where the user gave none. These are what it then takes. */
#pragma once

#include "symbolizer/base/units.h"

#include <stdint.h>

#define JFR_SAMPLER_CPU_INTERVAL_NS (10 * NS_PER_MS)
#define JFR_SAMPLER_WALL_INTERVAL_NS (50 * NS_PER_MS)

/* How many occurrences of a perf event, a probe or a Java method make a sample. */
uint64_t jfr_sampler_default_count(const char *event);
