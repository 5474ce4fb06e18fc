/* Reads Flight Recorder files of format 1.0 and 2.x, as the JDK, async-profiler, Datadog and we
 * write them. One chunk is in memory at a time. See `struct input_reader`, and docs/jfr.md for the
 * events and the limits. */
#pragma once

#include "symbolizer/input/reader.h"

bool jfr_recognises(struct cursor start);
int jfr_read(struct stream *stream, struct profile *profile, struct error *error);
