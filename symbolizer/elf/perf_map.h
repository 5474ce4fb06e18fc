/* The names that a JIT runtime gives its code in /tmp/perf-PID.map: a line for each piece of code,
 *
 *     START SIZE NAME
 *
 * with both numbers in hexadecimal. The text is untrusted. Not thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct perf_map;

struct perf_map *perf_map_new(void);
void perf_map_free(struct perf_map *map);

/* Takes the next bytes of the file, cut anywhere. A line counts once its newline has come, and
 * voids all of every earlier line that it overlaps. Lines that make no sense are skipped. */
void perf_map_feed(struct perf_map *map, const void *bytes, size_t size);

/* The name of the code at `address`, or NULL. It holds until the next feed. */
const char *perf_map_find(const struct perf_map *map, uint64_t address);

/* How many lines were dropped because the map had reached its limit on memory. */
uint64_t perf_map_dropped(const struct perf_map *map);
