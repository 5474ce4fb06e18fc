/* One screen that says where the time went. docs/reference/reports.md describes it and its JSON. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/report/report.h"

report_writer summary_write;
/* The findings about `report->source.event`, as an object that is safe inside an HTML <script>. */
int summary_add_json(struct buffer *out, const struct report *report, struct error *error);
