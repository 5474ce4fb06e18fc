/* The few methods that tell most about where a program's time goes, as a small tree. */
#pragma once

#include "symbolizer/views/summary/stack_facts.h"

/* Of the stacks of `process`, which is a name as in `struct stack_total`. */
void hot_paths_find(const struct stack_fold *fold, const struct stack_facts *stacks,
                    size_t stack_count, uint32_t process, size_t most_rows, path_findings *rows);
