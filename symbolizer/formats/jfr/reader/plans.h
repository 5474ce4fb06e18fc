/* What to make of each event type of a chunk: its rule, as changed by the recording's settings. */
#pragma once

#include "symbolizer/formats/jfr/reader/event_rules.h"
#include "symbolizer/formats/jfr/reader/stalls.h"

enum jfr_use {
    JFR_UNUSED,
    JFR_FOR_SAMPLES,
    JFR_FOR_SETTINGS,
    JFR_FOR_TAGS,
    JFR_FOR_PROCESS,
    JFR_FOR_DATA_LOSS,
    JFR_FOR_EXCEPTION_COUNT,
    JFR_FOR_PAUSES,
    JFR_FOR_FREES,
};

struct jfr_plan {
    enum jfr_use use;
    enum jfr_pause_part pause_part;
    /* The rest is for samples only. */
    const struct jfr_event_rule *rule;
    /* Whether the chunk has such an event. */
    bool is_present;
    /* NULL until the plans are settled, unless a setting names it. */
    const char *event_name;
    enum weight_unit unit;
    /* 0 if unknown. */
    uint64_t interval;
    /* Our setting `weight`: what each later sample weighs, in place of the interval. */
    bool has_weight;
    uint64_t weight;
    /* Our setting `event` names it, so `asprof-sys` wrote it, without the JDK's peculiarities. */
    bool is_ours;
    /* It has the JDK's setting `period`, where async-profiler has `interval`. */
    bool has_period;
    /* What the recorder left out. The settings' texts, or NULL: a rate such as `100/s`, a duration
     * such as `20 ms`, and our setting `caveat`. */
    const char *rate_limit;
    const char *threshold;
    const char *caveat;
    /* Our setting `inlining`, which says how much of it is approximate, or NULL. */
    const char *inlining;
    /* Not NULL if this type holds the parks on a lock too. */
    struct jfr_plan *lock;
    /* Not NULL if this type holds wall samples too, which are those with a state. */
    struct jfr_plan *wall;
    /* The id in the profile, from the first sample on; until then JFR_MISSING. */
    uint32_t event;
};

struct jfr_plans {
    const struct jfr_metadata *metadata;
    /* By type. */
    struct jfr_plan *items;

    struct jfr_plan lock_park;
    /* For `jfr_pauses.threshold`. */
    const char *operation_threshold;

    /* Private: async-profiler's settings, which name no type or another one than they are for. */
    const char *sampler_event;
    bool has_wall_setting;
    struct jfr_plan wall;
};

struct jfr_plans *jfr_plans_new(const struct jfr_metadata *metadata);
void jfr_plans_free(struct jfr_plans *plans);

static inline struct jfr_plan *jfr_plan_of(const struct jfr_plans *plans,
                                           const struct jfr_type *type)
{
    return &plans->items[jfr_metadata_index(plans->metadata, type)];
}

static inline enum jfr_peculiarity jfr_plan_peculiarity(const struct jfr_plan *plan)
{
    return plan->is_ours ? JFR_ORDINARY : plan->rule->peculiarity;
}

/* Adds the text for `profile_event.caveat`, if there is any. */
void jfr_plan_add_caveat(const struct jfr_plan *plan, struct buffer *out);

/* A chunk's settings may stand behind its samples. So first give it each setting, then settle,
 * and then, among the samples, give it each setting again to follow a changing interval.
 * Settling reads and updates `has_cpu_samples`, which lasts over a file's chunks. */
void jfr_plans_add_setting(struct jfr_plans *plans, struct jfr_resolver *resolver,
                           const struct jfr_object *setting);
void jfr_plans_settle(struct jfr_plans *plans, bool *has_cpu_samples);
void jfr_plans_follow_setting(struct jfr_plans *plans, struct jfr_resolver *resolver,
                              const struct jfr_object *setting);
