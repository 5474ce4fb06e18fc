/* The views that are plain text. report/text_figures.h has what they share. */
#pragma once

#include "symbolizer/report/stack_totals.h"

/* A table of the frames that samples ended in; with `--reverse`, their callers too. */
report_writer flat_write;
/* A tree from the roots, by total weight. */
report_writer top_down_write;
/* Whole stacks, heaviest first. */
report_writer traces_write;
/* The totals of the event `stalls`, and its longest episodes. */
report_writer stalls_write;
