/* The samples of `stalls`, taken apart and ranked. Texts are ids in `report->names`, or 0. */
#pragma once

#include "symbolizer/report/frame_roles.h"

/* The parts of a stack, as profile/stall_frames.h has them. */
struct stall_parts {
    uint32_t cause;
    uint32_t detail;
    uint32_t blamed_thread;
    /* Stacks of the profile. The blamed one ends at `blamed_root`, which is no part of it. */
    uint32_t stack;
    uint32_t blamed_stack;
    uint32_t blamed_root;
    /* Where the two threads were, in a few words. */
    uint32_t place;
    uint32_t blamed_place;
    /* Nobody else is blamed, and it matters where the thread was. */
    bool place_is_culprit;
};

struct episode {
    uint64_t time_ns;
    uint64_t duration_ns;
    uint32_t thread;
    struct stall_parts parts;
};

struct stall_total {
    double count;
    uint64_t duration_ns;
    struct episode longest;
    /* Its episodes blame more than one thread. */
    bool has_several_blamed;
};
typedef VECTOR(struct stall_total) stall_totals;

/* All lists have the largest first. */
struct episodes {
    const struct report *report;
    /* The report's, turned to the event. */
    struct report_source source;
    stall_totals by_cause;
    /* By process, cause and the code that is to blame, or else the code that waited. */
    stall_totals by_culprit;
    /* At most `limit`, unless that is 0. */
    VECTOR(struct episode) longest;
    size_t limit;
    /* Of all episodes that have a sample, and of those that had no room for one. */
    size_t count;
    double lost_count;

    /* Private. */
    frame_roles roles;
    struct hash_map parts_by_stack, cause_indexes, culprit_indexes;
};

/* Whether the filters leave any. */
bool episodes_are_in(const struct report *report);
/* Free them even if this fails. */
int episodes_build(const struct report *report, size_t limit, struct episodes *episodes,
                   struct error *error);
void episodes_free(struct episodes *episodes);

/* Adds a few words on where it was and who is to blame. With `total`, which `episode` is the
 * longest of, only what all its episodes share. */
void episodes_add_story(const struct episodes *episodes, const struct episode *episode,
                        const struct stall_total *total, struct buffer *out);

void episodes_print_text(const struct episodes *episodes, FILE *out);
void episodes_add_json(const struct episodes *episodes, struct buffer *out);

/* For the summary of another event: a heading and the worst culprits, and those as a JSON list. */
void episodes_print_brief(const struct episodes *episodes, size_t most_rows, FILE *out);
void episodes_add_culprits_json(const struct episodes *episodes, struct buffer *out);
