/* Numbers as users type them. Each parser returns 0, or -EINVAL with a message that quotes `text`.
 */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* `30s`, `1.5m`, `500us`. A bare number counts in `bare_unit_ns`, and is refused if that is 0. */
int units_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns, struct error *error);
/* `4096`, `512k`, `1.5g`, `2MB`, in powers of 1024. */
int units_parse_bytes(const char *text, uint64_t *bytes, struct error *error);
/* A whole number from `least` to `most`. */
int units_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                      struct error *error);

struct id_range {
    uint32_t first;
    uint32_t last;
};
typedef VECTOR(struct id_range) id_ranges;

/* Adds `120-127,132` to `ranges`. */
int units_parse_ids(const char *text, id_ranges *ranges, struct error *error);
bool id_ranges_hold(const id_ranges *ranges, uint32_t id);
