/* One end of a time range, as `--from` and `--to` take it. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdint.h>

struct time_bound {
    enum { TIME_BOUND_NONE, TIME_BOUND_AFTER_START, TIME_BOUND_BEFORE_END, TIME_BOUND_UNIX } kind;
    uint64_t ns;
};

/* `10s`, `-10s`, or ISO 8601: `2026-03-01T12:00:00.5Z`, in local time if it names no zone. */
int time_bound_parse(const char *text, struct time_bound *bound, struct error *error);
/* Its Unix time in a profile that lasts from `start_ns` to `end_ns`. */
uint64_t time_bound_resolve(struct time_bound bound, uint64_t start_ns, uint64_t end_ns);
