/* pprof's profile.proto in gzip: one event, as a count and a weight, with each sample's process and
 * thread as the labels `pid`, `process`, `host`, `container`, `tid` and `thread`. */
#pragma once

#include "symbolizer/profile/known_events.h"
#include "symbolizer/report/report.h"

report_writer pprof_write;

/* pprof_write, for a reader that expects other names than `samples` and the event's. */
int pprof_write_as(const struct report *report, const struct pprof_types *types, FILE *out,
                   struct error *error);
