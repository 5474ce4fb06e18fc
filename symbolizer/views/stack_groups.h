/* Groups a report's stacks again and again: by process and thread, then by leaf, then by each
 * caller in turn. So no reversed tree is ever held in memory. */
#pragma once

#include "symbolizer/report/stack_fold.h"
#include "symbolizer/views/columns.h"

/* A stack, read from its leaf as far as `cursor`. */
struct stack_reader {
    const struct stack_total *stack;
    struct fold_cursor cursor;
    /* What it is being grouped by. The low half is a name. */
    uint64_t key;
};

/* Neighbouring readers with one key. */
struct stack_group {
    struct stack_reader *readers;
    size_t count;
    uint64_t key;
    const char *name;
    /* Its frame stands for an activity. */
    bool is_activity;
    struct row_figures figures;
};
/* The largest first; with a base, the most changed. */
typedef VECTOR(struct stack_group) stack_groups;

struct stack_grouping {
    const struct report *report;
    struct stack_totals totals;
    bool by_weight;
    /* Its tree is NULL if every frame is to be read. */
    struct stack_fold fold;
    VECTOR(struct stack_reader) readers;
};

int stack_grouping_init(struct stack_grouping *grouping, const struct report *report, bool folds,
                        struct error *error);
void stack_grouping_free(struct stack_grouping *grouping);

/* By the tag of --by-tag and, if `keeps_apart`, by process and thread. The key is 0 for stacks that
 * have none of these. */
stack_groups stack_groups_by_thread(struct stack_grouping *grouping, bool keeps_apart);
/* Takes the next frame off each stack. Those that have reached their root get the key 0. */
stack_groups stack_groups_by_next_frame(const struct stack_grouping *grouping,
                                        const struct stack_group *group);
/* By the frame that each stack ends in, without folding. It takes nothing off them. */
stack_groups stack_groups_by_leaf(const struct stack_grouping *grouping,
                                  const struct stack_group *group);

/* If the group's stacks all go on alike up to their roots, puts those labels in `chain` and returns
 * their number. Otherwise, or if there are hundreds, 0. It takes nothing off them. */
size_t stack_group_read_chain(const struct stack_grouping *grouping,
                              const struct stack_group *group, name_path *chain);
