/* Binary search. */
#pragma once

#include <stddef.h>

/* The first index below `count` for which `is_past` holds, or `count`. `is_past` is an expression
 * in the variable `index`, which this declares. Once it holds, it must hold for all greater
 * indexes.
 *
 *     size_t next = search_first(i, lines.count, lines.items[i].start > address); */
#define search_first(index, count, is_past)           \
    ({                                                \
        size_t low_ = 0, high_ = (count);             \
        while (low_ < high_) {                        \
            size_t index = low_ + (high_ - low_) / 2; \
            if (is_past)                              \
                high_ = index;                        \
            else                                      \
                low_ = index + 1;                     \
        }                                             \
        low_;                                         \
    })
