/* A report's event summed by distinct stack, where stacks that read the same are one. With `--diff`
 * the base's samples are in the same table. Memory follows the number of distinct stacks. */
#pragma once

#include "symbolizer/report/stack_tree.h"

struct tally {
    double count;
    uint64_t weight;
};

static inline void tally_add(struct tally *sum, struct tally tally)
{
    sum->count += tally.count;
    sum->weight += tally.weight;
}

/* Samples by `enum thread_state`. */
struct state_counts {
    double of[THREAD_STATE_COUNT];
};

static inline void state_counts_add(struct state_counts *sum, struct state_counts counts)
{
    for (size_t i = 0; i < THREAD_STATE_COUNT; i++)
        sum->of[i] += counts.of[i];
}

struct stack_total {
    /* Ids in `report->names`; 0 where the report shows no such frame. With `--diff` they hold no
     * pid or tid, since those differ between runs. */
    uint32_t tag;
    uint32_t process;
    uint32_t thread;
    /* The leaf, in `tree`. Never 0: a sample without frames gets `[no stack]`. */
    uint32_t node;
    struct tally tally;
    struct tally base;
};

struct stack_totals {
    /* Its labels are ids in `report->names`. */
    struct stack_tree *tree;
    /* In order of first appearance. */
    VECTOR(struct stack_total) stacks;
    struct tally total;
    struct tally base_total;
    /* The sums of the squares of the samples' weights. */
    double squares;
    double base_squares;
    bool shows_weight;
    /* The event samples threads in any state. */
    bool has_states;
    /* The ids of the processes that have samples of the source, in order of first appearance. */
    VECTOR(uint32_t) processes;
    /* Private: by the index of a stack. */
    VECTOR(struct state_counts) states;
};

/* How stacks show approximate inlining: not at all, in the names, or by a last frame. */
enum stack_marks { MARKS_NONE, MARKS_IN_NAMES, MARKS_AT_END };

int stack_totals_build(const struct report *report, enum stack_marks marks,
                       struct stack_totals *totals, struct error *error);
void stack_totals_free(struct stack_totals *totals);

/* Of the samples that are not the base's; all zeros unless `has_states`. */
struct state_counts stack_totals_states(const struct stack_totals *totals,
                                        const struct stack_total *stack);

/* Reverses the names from the index `low` on. */
void name_path_reverse(name_path *path, size_t low);

/* Replaces `path` with the stack's tag, process and thread, where shown, and then its frames: from
 * the root, or from the leaf if `reverse`. */
void stack_totals_path(const struct stack_totals *totals, const struct stack_total *stack,
                       bool reverse, name_path *path);
