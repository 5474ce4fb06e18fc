/* The sets of tags that one image's samples had lately, so that a sample on its way to the
 * recording needs only a number. Memory is bounded: a set is forgotten after a megabyte or two of
 * newer ones.
 */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/profile.h"

/* All zeros is no tags. It owns nothing. */
struct thread_tags {
    uint32_t generation;
    uint32_t set;
    /* Why some or all are missing, as a cause of COUNTER_TAGS_PREFIX; or NULL. */
    const char *lack;
};

/* Starts as all zeros. */
struct tag_sets {
    /* Private. A set is in the table of its generation's lowest bit. */
    struct string_table *tables[2];
    uint32_t generation;
    size_t generation_bytes;
};

enum {
    /* A segment gives up the tags of samples that would add more, and ends before that if it can.
     */
    SEGMENT_MOST_TAGS = 1 << 16,
};

void tag_sets_free(struct tag_sets *sets);

/* `list` is as symbolizer/hotspot/tags.h has it. An empty value hides the key's outer ones. */
struct thread_tags tag_sets_add(struct tag_sets *sets, const struct buffer *list);
/* For tags that are kept for long: makes them as good as new. */
void tag_sets_renew(struct tag_sets *sets, struct thread_tags *tags);
/* Returns their id in `profile`, and sets `tags->lack` if some could not go there. */
uint32_t tag_sets_copy(const struct tag_sets *sets, struct thread_tags *tags,
                       struct profile *profile);
