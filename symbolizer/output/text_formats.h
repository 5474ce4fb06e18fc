/* The formats that are plain text. text_figures.h has what they share. */
#pragma once

#include "symbolizer/output/stack_totals.h"

/* One line for each stack: `root;leaf 17`, or with `--diff` `root;leaf BASE CURRENT`. */
report_writer collapsed_write;
/* A table of the frames that samples ended in; with `--reverse`, their callers too. */
report_writer flat_write;
/* Whole stacks, heaviest first. */
report_writer traces_write;
