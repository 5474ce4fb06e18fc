/* Which JFR event types make samples, of which event, and what such a sample weighs. */
#pragma once

#include "symbolizer/input/jfr/metadata.h"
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

struct jfr_event_rule {
    const char *type;
    const char *event;
    enum weight_unit unit;
    enum jfr_weighing weighing;
    enum jfr_quantity quantity;
    /* The event's name once a type without a `second_name` has measured the quantity. */
    const char *second_name;
    /* What its writer takes if nothing is set. */
    uint64_t default_interval;
    /* The thread's, where the event does not say. */
    enum thread_state state;
    /* It counts samples that were dropped. */
    bool is_loss;
};

/* NULL if the type makes no samples. */
const struct jfr_event_rule *jfr_event_rule_find(const struct jfr_type *type);

/* Whether the type is `name`, which starts with `jdk.`, or what format 1.0 calls that. */
bool jfr_type_is(const struct jfr_type *type, const char *name);
