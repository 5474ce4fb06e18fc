/* A flame graph as a picture that needs no script. Each frame's title holds its numbers. */
#pragma once

#include "symbolizer/report/report.h"

report_writer svg_write;
