/* What a report owes its reader about inlined frames that are estimates: how much of it they are,
 * and which methods' shares could be otherwise. */
#pragma once

#include "symbolizer/report/report.h"

/* All shares are percentages of the report's event. */
struct method_doubt {
    /* An id in `report->names`, without a line or a tier. */
    uint32_t name;
    /* Its own share as shown, and the bounds on that. `most` is 0 if the input gives no bound. */
    double shown;
    double least;
    double most;
    /* Where it is an estimate, and a stub or the kernel was running above it. */
    double as_caller;
};

struct doubts {
    const char *event;
    double percent;
    /* Those worth a mark, the most doubtful first. */
    VECTOR(struct method_doubt) methods;

    /* Private. From a name as the report shows it to an index in `methods`. */
    struct hash_map by_name;
};

/* `doubts` is to be freed, on failure too. */
int doubts_build(const struct report *report, const struct report_source *source,
                 struct doubts *doubts, struct error *error);
/* For a report that holds every event: those of its first event that has any. */
int doubts_build_of_any_event(const struct report *report, const struct report_source *source,
                              struct doubts *doubts, struct error *error);
void doubts_free(struct doubts *doubts);

/* The doubt about the method that the report shows as `name`, or NULL. `doubts` may be NULL. */
const struct method_doubt *doubts_find(const struct doubts *doubts, uint32_t name);
bool doubt_is_of_own_share(const struct method_doubt *doubt);
bool doubt_is_of_calls(const struct method_doubt *doubt);
/* `name`, or one that ends in DOUBT_MARK if either side of the report doubts it. */
uint32_t doubts_mark_name(const struct report *report, uint32_t name);
#define DOUBT_MARK " (approximate)"

/* The name of a frame that lists the suspects at the end of `stack`, or 0 if there are none or they
 * hardly matter to the report. */
uint32_t doubts_name_suspects(const struct report *report, const struct report_source *source,
                              uint32_t stack);

/* `0% to 35%`, or nothing if there is no bound. */
void doubt_add_range(struct buffer *out, const struct method_doubt *doubt);
/* `inlining is approximate in 42.0%`, and any suspects that the report would hide. Nothing if all
 * is exact. */
void doubts_add_summary(struct buffer *out, const struct report *report,
                        const struct report_source *source);
