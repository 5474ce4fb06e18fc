/* What a JVM has done that can make cached metadata stale.
 *
 * An address comes to mean other code only after a compilation, and another method mostly after a
 * class was unloaded. The JVM counts both, so a few reads a batch stand in for checking every
 * cached entry. Without its counters (-XX:-UsePerfData), every batch counts as a compilation and
 * every garbage collection as an unloading. */
#pragma once

#include "symbolizer/hotspot/redefinitions.h"
#include "symbolizer/hotspot/sweeps.h"

struct activity_counter {
    /* 0 until it is found. */
    uint64_t address;
    uint64_t value;
    /* Grows with each change. Never 0. */
    uint64_t epoch;
    /* When the last change was noticed: a sample before this time may precede it. */
    uint64_t changed_ns;
};

struct activity {
    struct jvm *jvm;
    /* The time and number of the current batch. */
    uint64_t now_ns;
    uint64_t batch;
    struct activity_counter compilations;
    struct activity_counter unloadings;
    /* Classes may have been unloaded in two collections since any time before this one. */
    uint64_t unloaded_twice_ns;
    /* Counts the times that a redefined method may have got a successor. */
    struct activity_counter successions;
    /* A redefined class may have come back unrecognisably since any time before this one. */
    uint64_t succeeded_twice_ns;
    struct redefinitions redefinitions;
    struct sweeps sweeps;
    /* A replay's batches have times of their own, and the clock means nothing. */
    bool is_replayed;

    /* Private: how far the JVM's list of counters has been searched. */
    uint64_t searched_count;
    uint64_t searched_bytes;
    uint64_t refreshed_batch;
    /* When a pause that can free redefined methods was last noticed. */
    uint64_t paused_ns;
    /* When the JVM started, in Unix time. */
    uint64_t start_ms;
    struct collections collections;
};

void activity_init(struct activity *activity, struct jvm *jvm);
/* Forgets what `activity_init` has dated by the clock, and no longer reads that. */
void activity_ignore_clock(struct activity *activity);
void activity_begin_batch(struct activity *activity, uint64_t now_ns);
/* The time of a read that has just been made. A batch can take long, and meanwhile samples are
 * taken for the next. */
uint64_t activity_time_ns(const struct activity *activity);
/* Reads the counters unless this batch has done so. */
void activity_refresh(struct activity *activity);
/* Code that has just been read is what ran in its place at the returned time, and ever since. */
uint64_t activity_code_in_place_from_ns(struct activity *activity);
/* Whether a class may have been unloaded between `time_ns` and this very moment. */
bool activity_unloaded_since(struct activity *activity, uint64_t time_ns);
/* Whether a method may have been replaced between `time_ns` and the last look. Redefinitions count
 * if they are likely, or if `is_wary`. */
bool activity_replaced_since(const struct activity *activity, uint64_t time_ns, bool is_wary);
/* For a caller that has met a successor which no counter shows yet. */
void activity_note_succession(struct activity *activity);
/* Whether a method that ran at `time_ns` may be gone at this very moment. */
bool activity_freed_methods_since(struct activity *activity, uint64_t time_ns);
