/* The events that can be recorded. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/profile/profile.h"

enum event_source {
    EVENT_CPU,
    EVENT_WALL,
    EVENT_ALLOC,
    EVENT_LOCK,
    EVENT_EXCEPTIONS,
    /* A software event or a hardware counter. */
    EVENT_PERF,
    EVENT_TRACEPOINT,
    EVENT_UPROBE,
};

/* The texts are borrowed. */
struct event {
    const char *name;
    enum event_source source;
    enum weight_unit unit;
    /* In `unit`. */
    uint64_t interval;
    uint32_t perf_type;
    uint64_t perf_config;
    const char *description;
};
typedef VECTOR(struct event) event_list;

/* The events that have a fixed name. A row without one ends the table. */
extern const struct event event_table[];

/* Tells the event from its name, without asking the kernel. */
int event_parse(const char *name, struct event *event, struct error *error);
int event_set_interval(struct event *event, const char *text, struct error *error);

/* Only `cpu` has a spare share: see SAMPLER_CPU_SPARE_SHARE. */
uint64_t event_less_spare_share(const struct event *event, uint64_t amount);
/* The period of its perf event. */
uint64_t event_period(const struct event *event);

/* Asks the kernel whether it has the event, and completes a tracepoint's `perf_config`. */
int event_probe(struct event *event, struct error *error);

/* The two halves of `uprobe:LIB:FUNCTION`. Release the library with free(). */
char *event_uprobe_library(const struct event *event);
const char *event_uprobe_function(const struct event *event);

/* The index of the first event from `source`, or -1. */
int event_list_find(const event_list *events, enum event_source source);
