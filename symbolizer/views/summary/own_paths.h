/* A stack's path is the program's own frames, and the frames of libraries that those called, from
 * the root, with each method only where it first comes.
 *
 * The paths of many stacks are kept as a tree, so a visit takes each shared step once. */
#pragma once

#include "symbolizer/report/stack_fold.h"

/* What some stacks come to. `first` and `last` are the least and the greatest of their numbers. */
struct path_share {
    double amount;
    uint32_t first;
    uint32_t last;
};

struct own_paths;

/* Code of `own` or of a nearer owner is the program's. */
struct own_paths *own_paths_new(const struct stack_fold *fold, enum code_owner own);
void own_paths_free(struct own_paths *paths);

/* Adds the stack that ends at `node`. Stacks are numbered in the order of these calls. `amount`
 * must be above 0. */
void own_paths_add(struct own_paths *paths, uint32_t node, double amount);
/* Comes between the last stack and the first visit. */
void own_paths_finish(struct own_paths *paths);

struct path_step {
    /* Ids in `report->names`. The caller is 0 at the start of a path. */
    uint32_t name;
    uint32_t caller;
    /* What `enter` returned for it. */
    uint32_t mark;
    /* Of the stacks whose paths have it. */
    struct path_share share;
};

struct path_visitor {
    /* Before the steps that follow this one, or NULL. `caller_mark` is 0 at the start of a path. */
    uint32_t (*enter)(void *context, uint32_t name, uint32_t caller_mark);
    /* After them. */
    void (*leave)(void *context, const struct path_step *step);
    void *context;
};
void own_paths_visit(const struct own_paths *paths, struct path_visitor visitor);

static inline void path_share_add(struct path_share *sum, struct path_share share)
{
    if (sum->amount == 0 || share.first < sum->first)
        sum->first = share.first;
    if (share.last > sum->last)
        sum->last = share.last;
    sum->amount += share.amount;
}
