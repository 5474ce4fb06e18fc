#include "symbolizer/views/stack_groups.h"

#include <math.h>
#include <string.h>

/* Each row of a deep stack would otherwise read all the rest of it. */
enum { LONGEST_CHAIN = 200 };

int stack_grouping_init(struct stack_grouping *grouping, const struct report *report, bool folds,
                        struct error *error)
{
    *grouping = (struct stack_grouping){.report = report};
    struct stack_totals *totals = &grouping->totals;
    int result = stack_totals_build(report, MARKS_NONE, totals, error);
    if (result)
        return result;
    grouping->by_weight = figure_ranks_by_weight(report, totals);
    if (folds)
        stack_fold_init(&grouping->fold, report, totals);
    for (size_t i = 0; i < totals->stacks.count; i++) {
        uint32_t node = totals->stacks.items[i].node;
        struct fold_cursor cursor =
            folds ? stack_fold_begin(&grouping->fold, node) : (struct fold_cursor){.node = node};
        vector_push(&grouping->readers, (struct stack_reader){&totals->stacks.items[i], cursor, 0});
    }
    return 0;
}

void stack_grouping_free(struct stack_grouping *grouping)
{
    vector_free(&grouping->readers);
    stack_fold_free(&grouping->fold);
    stack_totals_free(&grouping->totals);
}

static int by_key(const void *left, const void *right)
{
    uint64_t first = ((const struct stack_reader *)left)->key;
    uint64_t second = ((const struct stack_reader *)right)->key;
    return (first > second) - (first < second);
}

/* Without a base, the change is the share itself. */
static int most_changed_first(const void *left, const void *right)
{
    const struct stack_group *first = left, *second = right;
    double first_change = fabs(first->figures.percent - first->figures.base_percent);
    double second_change = fabs(second->figures.percent - second->figures.base_percent);
    if (first_change != second_change)
        return first_change < second_change ? 1 : -1;
    if (first->figures.percent != second->figures.percent)
        return first->figures.percent < second->figures.percent ? 1 : -1;
    return strcmp(first->name, second->name) ?: by_key(first->readers, second->readers);
}

static stack_groups group_by_key(const struct stack_grouping *grouping,
                                 struct stack_reader *readers, size_t count)
{
    const struct stack_totals *totals = &grouping->totals;
    stack_groups groups = {0};
    if (count > 1)
        qsort(readers, count, sizeof(*readers), by_key);
    for (size_t start = 0, end = 0; start < count; start = end) {
        struct stack_group group = {.readers = &readers[start], .key = readers[start].key};
        struct row_figures *figures = &group.figures;
        struct tally base = {0};
        for (; end < count && readers[end].key == group.key; end++) {
            tally_add(&figures->tally, readers[end].stack->tally);
            tally_add(&base, readers[end].stack->base);
            if (totals->has_states)
                state_counts_add(&figures->states, stack_totals_states(totals, readers[end].stack));
        }
        group.count = end - start;
        group.name = report_name(grouping->report, (uint32_t)group.key);
        figures->percent = figure_percent(figures->tally, totals->total, grouping->by_weight);
        figures->base_percent = figure_percent(base, totals->base_total, grouping->by_weight);
        vector_push(&groups, group);
    }
    vector_sort(&groups, most_changed_first);
    return groups;
}

stack_groups stack_groups_by_thread(struct stack_grouping *grouping, bool keeps_apart)
{
    struct hash_map numbers = HASH_MAP_OF(uint32_t[2], uint32_t);
    for (size_t i = 0; i < grouping->readers.count; i++) {
        struct stack_reader *reader = &grouping->readers.items[i];
        const uint32_t above[] = {reader->stack->tag, keeps_apart ? reader->stack->process : 0};
        uint32_t *number = hash_map_put(&numbers, above, NULL);
        if (!*number && (above[0] || above[1]))
            *number = (uint32_t)numbers.count;
        reader->key = (uint64_t)*number << 32 | (keeps_apart ? reader->stack->thread : 0);
    }
    hash_map_free(&numbers);
    return group_by_key(grouping, grouping->readers.items, grouping->readers.count);
}

static struct folded_frame read_frame(const struct stack_grouping *grouping,
                                      struct fold_cursor *cursor)
{
    if (grouping->fold.tree)
        return stack_fold_next(&grouping->fold, cursor);
    struct stack_step step = stack_tree_step(grouping->totals.tree, cursor->node);
    cursor->node = step.caller;
    return (struct folded_frame){.label = step.label};
}

stack_groups stack_groups_by_next_frame(const struct stack_grouping *grouping,
                                        const struct stack_group *group)
{
    /* The high half of a key says that it is an activity. */
    for (size_t i = 0; i < group->count; i++) {
        struct folded_frame frame = read_frame(grouping, &group->readers[i].cursor);
        group->readers[i].key = (uint64_t)(frame.activity != NULL) << 32 | frame.label;
    }
    stack_groups groups = group_by_key(grouping, group->readers, group->count);
    for (size_t i = 0; i < groups.count; i++)
        groups.items[i].is_activity = groups.items[i].key >> 32;
    return groups;
}

stack_groups stack_groups_by_leaf(const struct stack_grouping *grouping,
                                  const struct stack_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        group->readers[i].key =
            stack_tree_step(grouping->totals.tree, group->readers[i].stack->node).label;
    return group_by_key(grouping, group->readers, group->count);
}

size_t stack_group_read_chain(const struct stack_grouping *grouping,
                              const struct stack_group *group, name_path *chain)
{
    chain->count = 0;
    for (size_t i = 0; i < group->count; i++) {
        struct fold_cursor cursor = group->readers[i].cursor;
        for (size_t at = 0;; at++) {
            uint32_t label = read_frame(grouping, &cursor).label;
            if (!i)
                vector_push(chain, label);
            if (label != chain->items[at] || at > LONGEST_CHAIN)
                return 0;
            if (!label)
                break;
        }
    }
    return chain->count ? chain->count - 1 : 0;
}
