/* Collapsed stacks: `root;caller;leaf 17` on each line. */
#pragma once

#include "symbolizer/reading/reader.h"
#include "symbolizer/report/report.h"

format_reader collapsed_read;
/* With `--diff` a line ends in two counts, the base's first. */
report_writer collapsed_write;
