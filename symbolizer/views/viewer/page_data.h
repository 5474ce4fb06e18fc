/* The data in a page, which script/profile.js reads. Only a page's own script ever does, so the
 * layout may change freely.
 *
 * First comes the JSON header, after its size. Columns follow, each after its number of values.
 * Sizes and values are varints. An amount is one more than its value, or 0 and then a double.
 *
 *     names     shade
 *     threads   name, process (a name)
 *     frames    name, style
 *     stacks    how many steps up from the previous stack its parent is, frame
 *     series    stack (less the previous one's), thread, event, state, is base, number of cells,
 *               and a name for each of the header's keys of tags
 *     cells     bucket (less the previous one's in the series), samples and total (amounts)
 *
 * Stacks are in preorder, without the empty one. Series are ordered by stack, and cells by series.
 * Like values side by side are what makes it compress well. */
#pragma once

#include "symbolizer/views/viewer/sample_table.h"

/* Renumbers and reorders the table's cells. `view` and `members` are for page_header_add. */
void page_data_add(struct buffer *out, const struct report *report, struct sample_table *table,
                   const char *view, const char *members);
