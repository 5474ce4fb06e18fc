/* Which JFR event types make samples, of which event, and what such a sample weighs. */
#pragma once

#include "symbolizer/formats/jfr/reader/metadata.h"
#include "symbolizer/profile/profile.h"

enum jfr_weighing {
    /* The sampler's interval, which a setting gives. */
    JFR_BY_INTERVAL,
    /* The same, where the field `weight` counts the samples. */
    JFR_BY_INTERVALS,
    JFR_BY_PERIOD,
    JFR_BY_DURATION,
    JFR_BY_SIZE,
    JFR_BY_TLAB_SIZE,
    JFR_BY_WEIGHT,
    /* The field `weight` counts the objects of that size. */
    JFR_BY_SIZES,
};

/* Something that several types measure. Adding them up would count it twice. */
enum jfr_quantity {
    JFR_UNRIVALLED,
    JFR_CPU_TIME,
    JFR_ALLOCATED_BYTES,
    JFR_EXCEPTIONS,
    JFR_QUANTITY_COUNT,
};

enum jfr_peculiarity {
    JFR_ORDINARY,
    /* It is `lock-park` if its class is that of a lock. */
    JFR_PARK,
    /* The JDK writes it twice for an Error: in the constructor of Throwable, then of Error. */
    JFR_THROW,
    /* It comes between those two. */
    JFR_ERROR_THROW,
    /* The JDK has the method in a field, and only its callers on the stack. Calls may nest. */
    JFR_CALL,
    /* Ours, with the parts of its stack in several fields. */
    JFR_STALL,
    /* A profiler.Free of its address may follow. */
    JFR_MALLOC,
};

struct jfr_event_rule {
    const char *type;
    /* known_events.h has its unit. */
    const char *event;
    enum jfr_weighing weighing;
    enum jfr_quantity quantity;
    /* The event's name once a type without a `second_name` has measured the quantity. */
    const char *second_name;
    /* What its writer takes if nothing is set. */
    uint64_t default_interval;
    /* How many threads the JDK's sampler takes at most in one period, or 0. */
    unsigned thread_limit;
    /* The thread's, where the event does not say. */
    enum thread_state state;
    /* It counts samples that were dropped. */
    bool is_loss;
    enum jfr_peculiarity peculiarity;
    /* What its writer always leaves out; see `profile_event.caveat`. */
    const char *caveat;
};

/* NULL if the type makes no samples. */
const struct jfr_event_rule *jfr_event_rule_find(const struct jfr_type *type);

/* Whether the type is `name`, which starts with `jdk.`, or what format 1.0 calls that. */
bool jfr_type_is(const struct jfr_type *type, const char *name);
