/* The stalls of a page, as JSON: the `Stalls` of script/stall_lanes.js. */
#pragma once

#include "symbolizer/views/viewer/sample_table.h"

/* Adds `null` if there are none. */
int page_stalls_add(struct buffer *out, const struct report *report,
                    const struct sample_table *table, struct error *error);
