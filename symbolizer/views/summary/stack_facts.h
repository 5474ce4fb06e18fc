/* What a summary needs to know of one stack. */
#pragma once

#include "symbolizer/report/stack_fold.h"
#include "symbolizer/views/summary/findings.h"

struct stack_facts {
    const struct stack_total *stack;
    /* All of it, and the part of it in which its thread was not idle. */
    double amount;
    double active_amount;
    enum time_part part;
    enum code_owner nearest_owner;
    /* Ids in `report->names`, or 0. */
    uint32_t marker;
    uint32_t class;
    /* Its innermost code, and what that folds into. */
    uint32_t leaf;
    uint32_t folded_leaf;
    bool is_activity;
    bool is_mounted;
    bool has_gap;
    /* The innermost method of its nearest owner, and the farther one that this called. */
    uint32_t site;
    uint32_t call;
    /* The nearest owner's innermost frame beyond the leaf; of Java, if it has any. */
    uint32_t caller;
};

/* Remembers what it saw of each stack's callers, so that the next need not be read to its root. */
struct stack_surveyor {
    const struct stack_fold *fold;
    /* By the numbers of the fold's tree. */
    struct survey *surveys;
    VECTOR(uint32_t) pending;
};

void stack_surveyor_init(struct stack_surveyor *surveyor, const struct stack_fold *fold);
void stack_surveyor_free(struct stack_surveyor *surveyor);

struct stack_facts stack_facts_find(struct stack_surveyor *surveyor,
                                    const struct stack_totals *totals,
                                    const struct stack_total *stack, bool by_weight);
