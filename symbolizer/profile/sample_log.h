/* A profile's samples in order of arrival, at a few bytes each. Past a few megabytes they move to
 * an unnamed temporary file, or stay in memory if there can be none. */
#pragma once

#include <stdint.h>

/* Recordings store these numbers. */
enum thread_state {
    THREAD_STATE_UNKNOWN,
    THREAD_RUNNING,
    /* Waiting for a CPU. */
    THREAD_RUNNABLE,
    THREAD_SLEEPING,
    THREAD_STATE_COUNT,
};

struct profile_sample {
    /* Unix time; 0 if unknown. */
    uint64_t time_ns;
    /* Not 0 for a run of `count` equal samples, evenly spaced: the time from its first to its last.
     */
    uint64_t span_ns;
    /* How many samples this stands for. Whole, except from collapsed files. */
    double count;
    /* What all of them weigh together, in the event's unit. */
    uint64_t weight;
    /* The one occurrence that was seen: an object's bytes, a wait's nanoseconds. 0 if none. */
    uint64_t observed;
    uint32_t event;
    uint32_t thread;
    uint32_t stack;
    /* See tags.h; 0 for none. */
    uint32_t tags;
    enum thread_state state;
};

struct sample_log;

struct sample_log *sample_log_new(void);
void sample_log_free(struct sample_log *log);

void sample_log_add(struct sample_log *log, const struct profile_sample *sample);
uint64_t sample_log_count(const struct sample_log *log);
void sample_log_clear(struct sample_log *log);

/* Returns 0 to go on. */
typedef int (*sample_visitor)(void *context, const struct profile_sample *sample);
/* Returns the first result that is not 0, or a negative errno if the spilled part is unreadable. */
int sample_log_visit(const struct sample_log *log, sample_visitor visit, void *context);
