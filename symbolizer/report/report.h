/* What every writer gets, and the one signature that they share. A new format is a writer and a
 * row in formats/formats.c. */
#pragma once

#include "symbolizer/profile/naming.h"
#include "symbolizer/profile/selection.h"

#include <stdio.h>

enum report_measure {
    /* Bytes for allocation events, counts for the others. */
    MEASURE_DEFAULT,
    MEASURE_SAMPLES,
    MEASURE_TOTAL,
};

struct report_options {
    struct selection_options selection;
    struct naming_options naming;
    /* `-e`, or NULL. */
    const char *event;
    enum report_measure measure;
    /* `-t`; `--pools` sets it too. */
    bool per_thread;
    bool reverse;
    /* `--title`, or NULL. */
    const char *title;
    /* `--minwidth`: a graph leaves out frames below this share of the total. */
    double minimum_width_percent;
    /* `--depth`: how many levels of callers `flat` shows; 0 for the default. */
    unsigned caller_depth;
    /* `--no-fold`: the text reports for people show every frame. */
    bool shows_plumbing;
    bool json;
};

/* A profile after the filters. */
struct report_source {
    const struct profile *profile;
    /* In a comparison, the name of its one file, without the folder. Otherwise NULL. */
    const char *file_name;
    struct selection *selection;
    struct naming *naming;
    /* The index in `selection->events` of the event that `-e` names, or of the default one. */
    uint32_t event;
    /* More than one process is selected: stacks start with the process. */
    bool shows_processes;
    /* The profile has frames of the kind FRAME_SUSPECT. */
    bool has_suspects;
    /* About its event; NULL for none. */
    const struct doubts *doubts;
};

struct report {
    const struct report_options *options;
    /* Its event has selected samples, unless it had none before the filters either. */
    struct report_source source;
    /* What `--diff` compares with, under the same filters; `base.profile` is NULL without it. */
    struct report_source base;
    /* The text of the ids that either naming gives. */
    struct string_table *names;
    /* The N of `flat=N`; 0 for no limit. */
    size_t limit;
    /* All zeros unless the report goes to a terminal. */
    struct {
        size_t columns;
        bool has_colour;
    } screen;
};

/* `out` may be a pipe. The caller flushes it, and finds and explains write errors: a writer need
 * only stop early on ferror(), if it likes. Returns 0, or a negative errno with a message. */
typedef int report_writer(const struct report *report, FILE *out, struct error *error);

/* Whether a report on an event in `unit` shows samples' `weight`, and not their `count`. */
static inline bool report_shows_weight(const struct report_options *options, enum weight_unit unit)
{
    return options->measure == MEASURE_TOTAL ||
           (options->measure == MEASURE_DEFAULT && unit == WEIGHT_BYTES);
}

static inline const struct selection_event *report_event(const struct report_source *source)
{
    return &source->selection->events.items[source->event];
}

/* Whether only counts can be compared, because some samples came without weights. */
static inline bool report_lacks_weights(const struct report *report)
{
    return report_event(&report->source)->lacks_weights ||
           (report->base.profile && report_event(&report->base)->lacks_weights);
}

static inline const char *report_name(const struct report *report, uint32_t name)
{
    return string_table_text(report->names, name);
}

/* selection_visit with a message on failure. A visitor that fails fills `error` itself. Stacks
 * come without their suspects. */
int report_visit(const struct report_source *source, uint32_t event, sample_visitor visit,
                 void *context, struct error *error);
int report_visit_with_suspects(const struct report_source *source, uint32_t event,
                               sample_visitor visit, void *context, struct error *error);
