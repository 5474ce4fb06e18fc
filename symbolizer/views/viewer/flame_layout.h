/* The boxes of a flame graph that does not zoom, placed as the viewer places them. */
#pragma once

#include "symbolizer/views/viewer/sample_table.h"

struct flame_box {
    /* 0 for the root. */
    uint32_t name;
    /* The one with the most weight. */
    enum frame_style style;
    uint32_t depth;
    /* The weight to its left, its own, and its own in the base. */
    double start;
    double weight;
    double base_weight;
};

struct flame_layout;

/* Leaves out boxes that have no weight, or less than `least_share` of it. */
struct flame_layout *flame_layout_new(const struct report *report, const struct sample_table *table,
                                      double least_share);
void flame_layout_free(struct flame_layout *layout);

/* Visits the root, and then the other boxes row by row. Only one row is in memory at a time. */
typedef void box_visitor(void *context, const struct flame_box *box);
void flame_layout_visit(struct flame_layout *layout, box_visitor *visit, void *context);
