/* What is known of an event from its name alone, whether the collector, a recording or another
 * tool's file gives that name. */
#pragma once

#include "symbolizer/profile/profile.h"

/* What is recorded or shown when no event is named, and what a file without events counts. */
#define DEFAULT_EVENT "cpu"

/* The part of `nativemem` that was not freed by the end, and the part of which that is not known.
 */
#define LEAK_EVENT "nativeleak"
#define UNCONFIRMED_LEAK_EVENT "nativeleak-unconfirmed"

/* jdk.ExecutionSample as async-profiler writes it for threads in any state. */
#define JFR_SAMPLE_OF_ANY_THREAD "jdk.ExecutionSample of any thread"

/* What a pprof file calls its values. */
struct pprof_types {
    /* NULL to leave the count out, if there are weights. */
    const char *count;
    const char *weight;
    const char *period;
    /* The period is the event's interval if this is the event's unit, else 1. */
    enum weight_unit period_unit;
};

/* Any field but `name` may be zero. */
struct known_event {
    const char *name;
    enum weight_unit unit;
    /* The kind of the frame that says what a sample is about, if its samples end in one. */
    enum frame_kind leaf;
    /* It samples threads in any state, so its time is of threads. Or else it is of CPUs. */
    bool has_states;
    bool is_cpu_time;
    /* For a report's heading, where the name would not do. */
    const char *title;
    /* The wider events that it is a part of. An event's parts are disjoint. */
    const char *wholes[2];
    /* The event to show if this one is asked for and absent, and what that has only. */
    const char *stand_in;
    const char *stand_in_has;

    /* It is written as the first of these JFR types that is free, or else as a type of ours.
     * Earlier rows choose first. It takes none if one of the rivals is in use: the types that other
     * readers would add to it though they hold another event. */
    const char *jfr_types[2];
    const char *jfr_rivals[2];
    /* Pyroscope names a profile type after these, as in memory:alloc_space:bytes:space:bytes. It
     * takes any profile but a `wall` one for process_cpu if it has the sample type `samples`. */
    struct pprof_types pyroscope;
    /* Pyroscope's count is of the objects or waits that the samples stand for. */
    bool pyroscope_counts_occurrences;
};

/* Ends with a row that is all zeros. */
extern const struct known_event known_events[];

/* Never NULL: any other event is a plain count, and gets that last row. */
const struct known_event *known_event_find(const char *name);
