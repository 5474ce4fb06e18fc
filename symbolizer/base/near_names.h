/* The few names that a user may have meant by one that does not exist. */
#pragma once

#include "symbolizer/base/buffer.h"

enum { NEAR_NAMES_KEPT = 3, NEAR_NAME_BYTES = 160 };

/* Set `wanted`, and leave the rest zero. */
struct near_names {
    const char *wanted;
    /* The nearest first. */
    size_t count;
    struct near_name {
        size_t distance;
        char text[NEAR_NAME_BYTES];
    } best[NEAR_NAMES_KEPT];
};

/* Keeps `name` if its first `length` bytes hold the wanted text, or differ from it by a few typing
 * errors. Case does not count. */
void near_names_offer(struct near_names *near, const char *name, size_t length);
/* Adds `'a', 'b' or 'c'`, or nothing. */
void near_names_list(const struct near_names *near, struct buffer *out);
