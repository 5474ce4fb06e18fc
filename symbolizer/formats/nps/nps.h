/* VisualVM's CPU snapshot: one event that is measured in time, as a call tree for each thread. */
#pragma once

#include "symbolizer/report/report.h"

report_writer nps_write;
