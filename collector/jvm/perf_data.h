/* The counters that a HotSpot JVM publishes in /tmp/hsperfdata_USER/PID. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies a text counter, such as `sun.rt.javaCommand`, for the caller to free. Returns NULL if the
 * bytes, which are untrusted, hold none of that name. */
char *perf_data_text(const void *bytes, size_t size, const char *counter);
/* Reads a numeric counter. False if there is none of that name. */
bool perf_data_number(const void *bytes, size_t size, const char *counter, uint64_t *number);
