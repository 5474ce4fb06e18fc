/* A report's event summed by distinct stack, where stacks that read the same are one. With `--diff`
 * the base's samples are in the same table. Memory follows the number of distinct stacks. */
#pragma once

#include "symbolizer/output/report.h"

struct tally {
    double count;
    uint64_t weight;
};

static inline void tally_add(struct tally *sum, struct tally tally)
{
    sum->count += tally.count;
    sum->weight += tally.weight;
}

/* Frames form a tree, whose node 0 is the empty stack. A parent has a smaller id. */
struct stack_node {
    uint32_t parent;
    /* An id in `report->names`. */
    uint32_t name;
};

struct stack_total {
    /* Ids in `report->names`; 0 where the report shows no such frame. With `--diff` they hold no
     * pid or tid, since those differ between runs. */
    uint32_t process;
    uint32_t thread;
    /* The leaf, in `nodes`. Never 0: a sample without frames gets `[no stack]`. */
    uint32_t node;
    struct tally tally;
    struct tally base;
};

struct stack_totals {
    VECTOR(struct stack_node) nodes;
    /* In order of first appearance. */
    VECTOR(struct stack_total) stacks;
    struct tally total;
    struct tally base_total;
    bool shows_weight;
};

int stack_totals_build(const struct report *report, struct stack_totals *totals,
                       struct error *error);
void stack_totals_free(struct stack_totals *totals);

/* Ids in `report->names`. */
typedef VECTOR(uint32_t) name_path;

/* Replaces `path` with the stack's process and thread, where shown, and then its frames: from the
 * root, or from the leaf if `reverse`. */
void stack_totals_path(const struct stack_totals *totals, const struct stack_total *stack,
                       bool reverse, name_path *path);
