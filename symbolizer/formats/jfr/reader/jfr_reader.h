/* Reads Flight Recorder files of format 1.0 and 2.x, as the JDK, async-profiler, Datadog and we
 * write them. One chunk is in memory at a time. */
#pragma once

#include "symbolizer/reading/reader.h"

format_recogniser jfr_recognises;
format_reader jfr_read;
