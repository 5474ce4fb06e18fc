/* The HTML formats. All three are one self-contained page, opened on different views. */
#pragma once

#include "symbolizer/report/report.h"

report_writer viewer_write_flamegraph;
report_writer viewer_write_tree;
report_writer viewer_write_heatmap;
