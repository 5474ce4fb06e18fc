/* The limit on the memory of `report` and `info`, which hold all distinct stacks of their inputs.
 */
#pragma once

#include "symbolizer/base/error.h"

#include <stdint.h>

#define REPORT_MEMORY_HELP "Refuse inputs that need more (default: 4g, or less if less is free)"

/* Reads the value of `--memory`. */
int report_memory_parse(const char *value, uint64_t *bytes, struct error *error);

/* From now on the process may allocate `bytes` more, or for 0 the default. An allocation beyond
 * that, or beyond a `ulimit`, ends it with a remedy and status 1. */
void report_memory_limit(uint64_t bytes);
