/* The frames of a report that hold a given share of it, as a tree from the roots. Processes and
 * threads are frames here, where the report shows them. Memory follows the size of that tree. */
#pragma once

#include "symbolizer/report/stack_totals.h"

struct heavy_node {
    /* An id in `report->names`. */
    uint32_t name;
    /* Indexes in the tree, or 0. The heaviest child is first. */
    uint32_t first_child;
    uint32_t next_sibling;
    struct tally total;
    struct tally self;
    struct state_counts states;
    double percent;
};

/* Item 0 is the root, which has no name. */
typedef VECTOR(struct heavy_node) heavy_tree;

void heavy_tree_build(const struct stack_totals *totals, bool by_weight, double least_percent,
                      heavy_tree *tree);
