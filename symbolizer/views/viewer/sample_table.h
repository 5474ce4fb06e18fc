/* A report's samples as graphs need them: with each frame's style, and summed by time bucket. With
 * `--diff` the base's samples are in the same table. Names are ids in `report->names`. */
#pragma once

#include "symbolizer/report/stack_totals.h"
#include "symbolizer/views/viewer/palette.h"

enum { TABLE_MOST_TAG_KEYS = 3 };

struct table_frame {
    uint32_t name;
    /* An `enum frame_style`. */
    uint32_t style;
};

/* Either name is 0 if the input does not say. */
struct table_thread {
    uint32_t process;
    uint32_t name;
};

/* Samples that differ only in their time. */
struct table_series {
    /* A node of the table's `stacks`, and never the empty one. */
    uint32_t stack;
    uint32_t thread;
    /* For each of the table's `tag_keys`: `[KEY=VALUE]` or `[no KEY]`. */
    uint32_t tags[TABLE_MOST_TAG_KEYS];
    /* An index in the table's `events`. */
    uint32_t event;
    uint32_t state;
    uint32_t is_base;
};

struct table_cell {
    uint32_t series;
    /* `bucket_count` for samples without a time, and for those of the base. */
    uint32_t bucket;
    struct tally tally;
};

struct sample_table {
    VECTOR(const struct selection_event *) events;
    VECTOR(struct table_frame) frames;
    /* Its labels are indexes in `frames`. */
    struct stack_tree *stacks;
    VECTOR(struct table_thread) threads;
    /* That of --by-tag, if any, and then those that are worth a picker. */
    pattern_list tag_keys;
    VECTOR(struct table_series) series;
    /* In no order. */
    VECTOR(struct table_cell) cells;
    /* The first bucket starts where the selection does. Buckets grow with the recording's length
     * and with the number of cells, which so stays bounded however many samples there are. */
    uint64_t bucket_ns;
    uint32_t bucket_count;
};

enum table_scope {
    /* The report's event, with one cell for each series. */
    TABLE_ONE_EVENT,
    /* That event and every other that has samples, over time. */
    TABLE_EVERYTHING,
};

/* Free the table whether this fails or not. */
int sample_table_build(const struct report *report, enum table_scope scope,
                       struct sample_table *table, struct error *error);
void sample_table_free(struct sample_table *table);
