/* pprof's profile.proto in gzip: one event, as a count and a weight, with each sample's process and
 * thread as the labels `pid`, `process`, `host`, `container`, `tid` and `thread`. */
#pragma once

#include "symbolizer/output/report.h"

report_writer pprof_write;
