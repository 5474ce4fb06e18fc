/* Writes the selected samples as a Flight Recorder file of format 2.0: those of `-e`, or of every
 * event without it. One chunk is in memory at a time. docs/reference/jfr.md has the event types. */
#pragma once

#include "symbolizer/report/report.h"

report_writer jfr_write;
