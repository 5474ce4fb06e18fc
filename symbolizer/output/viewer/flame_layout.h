/* The boxes of a flame graph that does not zoom, placed as the viewer places them. */
#pragma once

#include "symbolizer/output/viewer/sample_table.h"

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
typedef VECTOR(struct flame_box) flame_boxes;

/* Adds the root, and then row by row each box that has weight and at least `least_share` of it. */
void flame_layout_build(const struct report *report, const struct sample_table *table,
                        double least_share, flame_boxes *boxes);
