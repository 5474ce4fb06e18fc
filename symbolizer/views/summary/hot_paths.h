/* The few methods that tell most about where a program's time goes, as a small tree. */
#pragma once

#include "symbolizer/views/summary/stack_facts.h"

/* What it needs of a stack's facts. */
struct path_stack {
    /* 0 for one that is on no path. */
    double amount;
    enum code_owner nearest_owner;
};
struct path_stack hot_paths_stack_of(const struct stack_facts *facts);

/* Of the stacks of `process`, which is a name as in `struct stack_total`. `stacks` has an item for
 * each of the first `stack_count` in `totals`. */
void hot_paths_find(const struct stack_fold *fold, const struct stack_total *totals,
                    const struct path_stack *stacks, size_t stack_count, uint32_t process,
                    size_t most_rows, path_findings *rows);
