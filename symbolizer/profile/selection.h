/* The one filter stage: which of a profile's samples a report is about. */
#pragma once

#include "symbolizer/base/units.h"
#include "symbolizer/profile/name_filter.h"
#include "symbolizer/profile/time_bound.h"

/* All zeros selects everything. The texts are borrowed. */
struct selection_options {
    /* Patterns for a frame's or a thread's name: a stack needs one of the first, none of the
     * second. */
    pattern_list include;
    pattern_list exclude;
    /* A process needs one of these ids or one of these names. */
    id_ranges pids;
    pattern_list process_names;
    /* It also needs to be in or below one of these cgroups, and in a container whose id and one of
     * these start alike. */
    pattern_list cgroups;
    pattern_list containers;
    /* And in a pod that one of these matches, as pod_name_matches() has it. */
    pattern_list pods;
    /* A thread needs one of these ids and one of these names. */
    id_ranges tids;
    pattern_list thread_names;
    /* `KEY=PATTERN`: for each of these keys, a sample needs a tag that one of them matches. */
    pattern_list tags;
    /* A bit for each `enum thread_state`. */
    unsigned states;
    /* `from` is inside the range, and `to` is not. */
    struct time_bound from;
    struct time_bound to;
};

void selection_options_free(struct selection_options *options);

/* What `-e` can name: one of the profile's events, or a union such as `alloc` over the two kinds of
 * JFR allocation event. So two of these can share samples: never add them up. */
struct selection_event {
    const char *name;
    enum weight_unit unit;
    /* In `unit`; 0 if unknown. */
    uint64_t interval;
    /* The first `profile_event.caveat` among the members, or NULL. */
    const char *caveat;
    /* What a heading calls the event, with the caveat. */
    char *title;
    /* Ids in `profile->events`. */
    VECTOR(uint32_t) members;
    /* Of the selected samples; 0 if the filters left none. */
    double count;
    uint64_t weight;
    /* Some have neither a time nor a weight, as those of a collapsed file. */
    bool lacks_weights;
    /* Before the filters. */
    double unfiltered_count;
};

struct selection {
    const struct profile *profile;
    VECTOR(struct selection_event) events;
    /* The selected part of the profile's time range, in Unix time; both 0 if it has no times. */
    uint64_t start_ns;
    uint64_t end_ns;
    /* Of all the profile's samples, whatever their event and the filters. */
    double profile_count;
    /* More than one process has samples, and an id or name that the options ask for. */
    bool has_several_processes;
    /* Private: a filter over the profile's samples, the selected ones themselves, or neither if all
     * are selected. */
    struct selection_filter *filter;
    struct sample_log *own_samples;
};

#define SELECTION_ALL_EVENTS UINT32_MAX

/* `profile` must outlive the selection, and not change. Patterns also match names as `shown`. */
int selection_new(const struct profile *profile, const struct selection_options *options,
                  const struct naming_options *shown, struct selection **out, struct error *error);
void selection_free(struct selection *selection);

/* Visits the selected samples of `selection->events.items[event]`, or for SELECTION_ALL_EVENTS each
 * selected sample once, in order of arrival. A sample's own `event` stays an id in the profile.
 * A run of samples that crosses an end of the time range is cut there. Returns as
 * sample_log_visit does. */
int selection_visit(const struct selection *selection, uint32_t event, sample_visitor visit,
                    void *context);

/* The index in `events` of the event with this name, or -1. For NULL, of the default event: `cpu`,
 * else the first that has samples. */
int selection_find_event(const struct selection *selection, const char *name);

struct selection_part {
    uint32_t pid;
    struct selection *selection;
};
typedef VECTOR(struct selection_part) selection_parts;

/* Adds a selection, with the same `events`, for each pid that has selected samples. The caller
 * frees them, on failure too. */
int selection_split_by_pid(const struct selection *selection, selection_parts *parts,
                           struct error *error);

/* Explains a failure of selection_visit that was not the visitor's, and returns `code`. */
int selection_explain(int code, struct error *error);
