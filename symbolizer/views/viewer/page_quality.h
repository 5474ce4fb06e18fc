/* What a page says of its profile's quality. */
#pragma once

#include "symbolizer/views/viewer/sample_table.h"

/* Adds a JSON array of the `Fact`s of script/profile.js. It names no process that the table lacks,
 * and no command line, since pages get passed around. */
void page_quality_add(struct buffer *out, const struct report *report,
                      const struct sample_table *table);
