/* The part of a page's data that is JSON: the `Header` of script/profile.js. */
#pragma once

#include "symbolizer/views/viewer/sample_table.h"

typedef VECTOR(const char *) page_names;

/* `--title`, or else the name of the only process, or else "Profile". */
const char *page_title(const struct report *report, const struct sample_table *table);

/* `view` is the one to open on. `members` are further ones, as JSON. */
void page_header_add(struct buffer *out, const struct report *report,
                     const struct sample_table *table, const char *view, const char *members,
                     const page_names *names);
