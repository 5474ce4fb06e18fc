#include "symbolizer/formats/jfr/reader/plans.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/jfr/jfr_format.h"
#include "symbolizer/formats/jfr/reader/sampler_defaults.h"
#include "symbolizer/profile/known_events.h"

#include <stdio.h>

static const struct {
    const char *type;
    enum jfr_use use;
    enum jfr_pause_part pause_part;
} other_uses[] = {
    {"jdk.ActiveSetting", .use = JFR_FOR_SETTINGS},
    {JFR_TAG_EVENT, .use = JFR_FOR_TAGS},
    {"jdk.JVMInformation", .use = JFR_FOR_PROCESS},
    {"jdk.DataLoss", .use = JFR_FOR_DATA_LOSS},
    {"jdk.ExceptionStatistics", .use = JFR_FOR_EXCEPTION_COUNT},
    {"profiler.Free", .use = JFR_FOR_FREES},
    {"jdk.SafepointBegin", JFR_FOR_PAUSES, JFR_PAUSE_STOPPING},
    {"jdk.SafepointStateSynchronization", JFR_FOR_PAUSES, JFR_PAUSE_STOPPING},
    {"jdk.ExecuteVMOperation", JFR_FOR_PAUSES, JFR_PAUSE_OPERATION},
    {"jdk.GCPhasePause", JFR_FOR_PAUSES, JFR_PAUSE_COLLECTION},
    {"jdk.SafepointEnd", JFR_FOR_PAUSES, JFR_PAUSE_RESUMING},
};

struct jfr_plans *jfr_plans_new(const struct jfr_metadata *metadata)
{
    struct jfr_plans *plans = memory_zeroed(1, sizeof(*plans));
    plans->metadata = metadata;
    plans->items = memory_zeroed(metadata->types.count, sizeof(*plans->items));
    for (size_t i = 0; i < metadata->types.count; i++) {
        const struct jfr_type *type = &metadata->types.items[i];
        const struct jfr_event_rule *rule = jfr_event_rule_find(type);
        if (rule)
            plans->items[i] = (struct jfr_plan){.use = JFR_FOR_SAMPLES,
                                                .rule = rule,
                                                .unit = known_event_find(rule->event)->unit,
                                                .caveat = rule->caveat,
                                                .event = JFR_MISSING};
        for (size_t j = 0; j < ARRAY_COUNT(other_uses); j++) {
            if (jfr_type_is(type, other_uses[j].type))
                plans->items[i] = (struct jfr_plan){.use = other_uses[j].use,
                                                    .pause_part = other_uses[j].pause_part};
        }
    }
    return plans;
}

void jfr_plans_free(struct jfr_plans *plans)
{
    if (plans)
        free(plans->items);
    free(plans);
}

/* `10000000`, or the JDK's `20 ms`. Returns 0 for the likes of `everyChunk` and `150/s`. */
static uint64_t parse_interval(const char *value)
{
    char compact[32];
    size_t digits = strspn(value, "0123456789");
    if (!digits || strlen(value) >= sizeof(compact))
        return 0;
    if (!value[digits])
        return strtoull(value, NULL, 10);
    snprintf(compact, sizeof(compact), "%.*s%s", (int)digits, value,
             value + digits + (value[digits] == ' '));
    uint64_t ns;
    if (units_parse_time(compact, 0, &ns, NULL))
        return 0;
    /* The JDK takes any shorter period for a millisecond. */
    return ns && ns < NS_PER_MS ? NS_PER_MS : ns;
}

static bool names_interval(const char *name)
{
    return strcmp(name, "interval") == 0 || strcmp(name, "period") == 0 ||
           strcmp(name, "throttle") == 0 || strcmp(name, "alloc") == 0 || strcmp(name, "lock") == 0;
}

static bool is_amount(const char *value)
{
    return *value >= '1' && *value <= '9';
}

/* The JDK's `throttle` is a rate or `off`. async-profiler's `ratelimit` is a bare number. */
static void note_omission(struct jfr_plan *plan, const char *name, const char *value)
{
    bool is_timed = plan->rule->weighing == JFR_BY_DURATION;
    /* The other throttled types make up for it with a weight or a period. */
    bool lacks_weight = is_timed || plan->rule->quantity == JFR_EXCEPTIONS;
    plan->has_period |= strcmp(name, "period") == 0;
    if (strcmp(name, "caveat") == 0)
        plan->caveat = value;
    else if (is_amount(value) && is_timed && strcmp(name, "threshold") == 0)
        plan->threshold = value;
    else if (is_amount(value) &&
             (strcmp(name, "ratelimit") == 0 || (lacks_weight && strcmp(name, "throttle") == 0)))
        plan->rate_limit = value;
}

void jfr_plan_add_caveat(const struct jfr_plan *plan, struct buffer *out)
{
    if (plan->caveat) {
        buffer_add_text(out, plan->caveat);
        return;
    }
    if (plan->threshold)
        buffer_format(out, "only those of %s or more%s", plan->threshold,
                      plan->rate_limit ? ", " : "");
    if (plan->rate_limit)
        buffer_format(out, "throttled to %s%s", plan->rate_limit,
                      strchr(plan->rate_limit, '/') ? "" : "/s");
}

void jfr_plans_add_setting(struct jfr_plans *plans, struct jfr_resolver *resolver,
                           const struct jfr_object *setting)
{
    const struct jfr_type *type = jfr_metadata_type(plans->metadata, setting->values[JFR_ID]);
    if (!type)
        return;
    struct jfr_plan *plan = jfr_plan_of(plans, type);
    if (!plan->rule && plan->use != JFR_FOR_PAUSES && !jfr_type_is(type, "jdk.ActiveRecording"))
        return;
    const char *name = jfr_resolve_text(resolver, setting, JFR_NAME);
    const char *value = jfr_resolve_text(resolver, setting, JFR_VALUE);
    if (plan->rule)
        note_omission(plan, name, value);
    if (strcmp(name, JFR_COPY_SETTING) == 0) {
        plan->use = JFR_UNUSED;
    } else if (plan->use == JFR_FOR_PAUSES) {
        if (plan->pause_part == JFR_PAUSE_OPERATION && strcmp(name, "threshold") == 0)
            plans->operation_threshold = is_amount(value) ? value : NULL;
    } else if (strcmp(name, "event") == 0 && *value) {
        plan->is_ours = plan->rule != NULL;
        *(plan->rule ? &plan->event_name : &plans->sampler_event) = value;
    } else if (strcmp(name, "inlining") == 0) {
        plan->inlining = value;
    } else if (strcmp(name, "unit") == 0) {
        plan->unit = jfr_unit(value);
    } else if (strcmp(name, "wall") == 0) {
        plans->has_wall_setting = true;
        plans->wall.interval = parse_interval(value);
    } else if (names_interval(name) && !plan->interval) {
        plan->interval = parse_interval(value);
    }
}

void jfr_plans_follow_setting(struct jfr_plans *plans, struct jfr_resolver *resolver,
                              const struct jfr_object *setting)
{
    const struct jfr_type *type = jfr_metadata_type(plans->metadata, setting->values[JFR_ID]);
    if (!type || !jfr_plan_of(plans, type)->is_present)
        return;
    struct jfr_plan *plan = jfr_plan_of(plans, type);
    const char *name = jfr_resolve_text(resolver, setting, JFR_NAME);
    uint64_t interval = parse_interval(jfr_resolve_text(resolver, setting, JFR_VALUE));
    if (strcmp(name, "weight") == 0) {
        plan->has_weight = true;
        plan->weight = interval;
    } else if (interval && names_interval(name)) {
        plan->interval = interval;
    }
}

static struct jfr_plan *find_plan(const struct jfr_plans *plans, const char *type_name)
{
    for (size_t i = 0; i < plans->metadata->types.count; i++) {
        if (jfr_type_is(&plans->metadata->types.items[i], type_name))
            return &plans->items[i];
    }
    return NULL;
}

static bool is_cpu_timer(const char *event)
{
    return strcmp(event, "cpu") == 0 || strcmp(event, "itimer") == 0 ||
           strcmp(event, "ctimer") == 0 || strcmp(event, "cpu-clock") == 0;
}

/* async-profiler writes whatever it samples as jdk.ExecutionSample. Wall samples have a type of
 * their own only when they are batched. */
static void apply_sampler_settings(struct jfr_plans *plans)
{
    struct jfr_plan *samples = find_plan(plans, "jdk.ExecutionSample");
    const char *event = plans->sampler_event;
    if (!samples || (!event && !plans->has_wall_setting))
        return;
    bool is_wall = event && strcmp(event, "wall") == 0;
    uint64_t wall_interval = plans->has_wall_setting ? plans->wall.interval
                             : is_wall               ? samples->interval
                                                     : 0;
    plans->wall = *samples;
    plans->wall.event_name = "wall";
    plans->wall.interval = wall_interval ? wall_interval : JFR_SAMPLER_WALL_INTERVAL_NS;
    struct jfr_plan *batches = find_plan(plans, "profiler.WallClockSample");
    if (batches)
        batches->interval = plans->wall.interval;

    if (is_wall || !event) {
        *samples = plans->wall;
    } else if (!is_cpu_timer(event)) {
        samples->event_name = event;
        samples->unit = WEIGHT_COUNT;
        if (!samples->interval)
            samples->interval = jfr_sampler_default_count(event);
    } else if (!samples->interval) {
        samples->interval = JFR_SAMPLER_CPU_INTERVAL_NS;
    }
    if (plans->has_wall_setting)
        samples->wall = &plans->wall;
}

void jfr_plans_settle(struct jfr_plans *plans, bool *has_cpu_samples)
{
    apply_sampler_settings(plans);
    size_t count = plans->metadata->types.count;
    bool is_measured[JFR_QUANTITY_COUNT] = {[JFR_CPU_TIME] = *has_cpu_samples};
    for (const struct jfr_plan *plan = plans->items; plan < plans->items + count; plan++) {
        if (plan->is_present && !plan->rule->second_name)
            is_measured[plan->rule->quantity] = true;
    }
    *has_cpu_samples = is_measured[JFR_CPU_TIME];
    for (struct jfr_plan *plan = plans->items; plan < plans->items + count; plan++) {
        if (!plan->is_present || plan->event_name)
            continue;
        bool is_second = plan->rule->second_name && is_measured[plan->rule->quantity];
        plan->event_name = is_second ? plan->rule->second_name : plan->rule->event;
        if (plan->rule->peculiarity == JFR_PARK) {
            plans->lock_park = *plan;
            plans->lock_park.event_name = "lock-park";
            plan->lock = &plans->lock_park;
        }
    }
}
