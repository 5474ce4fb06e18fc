#include "symbolizer/formats/jfr/reader/events.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/jfr/reader/plans.h"
#include "symbolizer/formats/jfr/reader/stacks.h"
#include "symbolizer/profile/lock_class.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/profile/tags.h"
#include "symbolizer/reading/marker_count.h"

enum {
    /* Two writers in one JVM disagree a little on when it started. */
    START_TOLERANCE_MS = 10000,
    BATCH_EVENTS = 16,
};

struct event_reader {
    struct jfr_chunk *chunk;
    struct profile *profile;
    struct jfr_progress *progress;
    struct jfr_resolver *resolver;
    struct jfr_stacks *stacks;
    struct jfr_plans *plans;
    /* The CPU sampler's latest period, which its lost samples weigh. */
    uint64_t period_ns;
    /* The JVM's count of exceptions: the first that this chunk gives, and the growth since. */
    bool has_exception_count;
    uint64_t first_exception_count;
    uint64_t exceptions_made;
    /* The chunk's events of a throttled jdk.JavaExceptionThrow, if it has any. */
    uint64_t exceptions_kept;
    /* From the number of one of the JDK sampler's periods to its samples, for the type with a limit
     * above 1. */
    struct hash_map samples_by_period;
    /* The keys of the thread and the class, if the event before was a jdk.JavaErrorThrow. */
    uint64_t error_thread;
    uint64_t error_class;
    /* From the key of a thread to its tags. */
    struct hash_map tags;
};

static void read_process(struct event_reader *reader, const struct jfr_object *information)
{
    struct profile *profile = reader->profile;
    uint32_t pid = (uint32_t)jfr_object_amount(information, JFR_PID);
    uint64_t start_ms = jfr_object_amount(information, JFR_IDENTITY);
    if (reader->progress->process != PROFILE_NO_PROCESS) {
        const struct profile_process *before = &profile->processes.items[reader->progress->process];
        if (before->pid == pid &&
            before->identity - start_ms + START_TOLERANCE_MS < 2 * START_TOLERANCE_MS)
            return;
    }
    const char *arguments = jfr_resolve_text(reader->resolver, information, JFR_JAVA_ARGUMENTS);
    const char *program = profile_text(
        profile, string_table_add_bytes(profile->strings, arguments, strcspn(arguments, " ")));
    reader->progress->process = profile_add_process(profile, pid, start_ms);
    profile->processes.items[reader->progress->process].name =
        profile_add_text(profile, text_base_name(program));
}

static bool read_event(struct event_reader *reader, const struct jfr_position *position,
                       const struct jfr_type *type, struct jfr_object *event)
{
    struct cursor fields = position->fields;
    jfr_object_read(&fields, type, event);
    if (fields.failed)
        jfr_chunk_note_damage(reader->chunk, position->offset);
    return !fields.failed;
}

static uint64_t period_of(const struct event_reader *reader, const struct jfr_object *event)
{
    return jfr_chunk_span_ns(reader->chunk, jfr_object_amount(event, JFR_PERIOD));
}

static uint64_t duration_of(const struct event_reader *reader, const struct jfr_object *event)
{
    return jfr_chunk_span_ns(reader->chunk, jfr_object_amount(event, JFR_DURATION));
}

static void read_exception_count(struct event_reader *reader, uint64_t count)
{
    if (!reader->has_exception_count)
        reader->first_exception_count = count;
    reader->has_exception_count = true;
    if (count > reader->first_exception_count + reader->exceptions_made)
        reader->exceptions_made = count - reader->first_exception_count;
}

/* Learns what decides the meaning of the chunk's samples. */
static void survey(struct event_reader *reader)
{
    struct jfr_position position = {0};
    for (const struct jfr_type *type; (type = jfr_chunk_next_event(reader->chunk, &position));) {
        struct jfr_plan *plan = jfr_plan_of(reader->plans, type);
        struct jfr_object event;
        bool is_wanted = plan->use != JFR_UNUSED && plan->use != JFR_FOR_PAUSES &&
                         plan->use != JFR_FOR_FREES && plan->use != JFR_FOR_TAGS &&
                         !plan->is_present;
        if (!is_wanted || !read_event(reader, &position, type, &event))
            continue;
        if (plan->use == JFR_FOR_SAMPLES) {
            plan->is_present = true;
            /* A loss may come before the first sample. */
            if (plan->rule->weighing == JFR_BY_PERIOD)
                reader->period_ns = period_of(reader, &event);
        } else if (plan->use == JFR_FOR_SETTINGS) {
            jfr_plans_add_setting(reader->plans, reader->resolver, &event);
        } else if (plan->use == JFR_FOR_PROCESS) {
            read_process(reader, &event);
        } else if (plan->use == JFR_FOR_EXCEPTION_COUNT) {
            read_exception_count(reader, jfr_object_amount(&event, JFR_SAMPLES));
        } else {
            reader->progress->dropped_bytes += jfr_object_amount(&event, JFR_SIZE);
        }
    }
    jfr_plans_settle(reader->plans, &reader->progress->has_cpu_samples);
    if (reader->plans->operation_threshold)
        reader->progress->pauses.threshold = reader->plans->operation_threshold;
}

static void start_plan(struct event_reader *reader, struct jfr_plan *plan)
{
    struct profile *profile = reader->profile;
    const struct jfr_event_rule *rule = plan->rule;
    plan->event = profile_add_event(profile, plan->event_name, plan->unit, plan->interval);
    struct buffer caveat = {0};
    jfr_plan_add_caveat(plan, &caveat);
    if (caveat.count)
        profile->events.items[plan->event].caveat = profile_add_text(profile, buffer_text(&caveat));
    buffer_free(&caveat);
    if (plan->inlining)
        profile_warn(profile, "in the recording that this JFR file was made from, %s",
                     plan->inlining);
    if (!plan->interval)
        plan->interval = profile->events.items[plan->event].interval;
    if (!plan->interval && plan->unit == WEIGHT_COUNT)
        plan->interval = 1;
    if (plan->interval || plan->has_weight || !rule->default_interval)
        return;
    plan->interval = rule->default_interval;
    struct buffer note = {0};
    buffer_format(&note, "a JFR file does not give the interval of %s; %u ms is assumed",
                  plan->event_name, (unsigned)(plan->interval / NS_PER_MS));
    profile_add_property(profile, "note", buffer_text(&note));
    buffer_free(&note);
}

static uint64_t times(uint64_t amount, double factor)
{
    double product = (double)amount * factor;
    return factor == 1 ? amount : product < 0x1p63 ? (uint64_t)product : INT64_MAX;
}

static void weigh(struct event_reader *reader, const struct jfr_plan *plan,
                  const struct jfr_object *event, struct profile_sample *sample)
{
    sample->observed = jfr_object_amount(event, JFR_SIZE);
    switch (plan->rule->weighing) {
    case JFR_BY_INTERVAL:
    case JFR_BY_INTERVALS:
        sample->weight = times(plan->has_weight      ? plan->weight
                               : plan->rule->is_loss ? reader->period_ns
                                                     : plan->interval,
                               sample->count);
        break;
    case JFR_BY_PERIOD:
        reader->period_ns = period_of(reader, event);
        sample->weight = reader->period_ns;
        break;
    case JFR_BY_DURATION:
        sample->observed = duration_of(reader, event);
        sample->weight = sample->observed;
        if (jfr_plan_peculiarity(plan) == JFR_CALL)
            sample->weight =
                jfr_nested_calls_add(&reader->progress->calls, sample->thread,
                                     (struct jfr_call){sample->time_ns, sample->observed});
        break;
    case JFR_BY_SIZE:
        sample->weight = sample->observed;
        break;
    case JFR_BY_TLAB_SIZE:
        sample->weight = jfr_object_amount(event, JFR_TLAB_SIZE);
        break;
    case JFR_BY_WEIGHT:
        sample->weight = jfr_object_amount(event, JFR_WEIGHT);
        if (plan->rule->peculiarity == JFR_STALL)
            sample->observed = duration_of(reader, event);
        break;
    case JFR_BY_SIZES:
        sample->weight = times(sample->observed, jfr_object_real(event, JFR_WEIGHT));
        break;
    }
}

static uint32_t marker_stack(struct profile *profile, const char *marker)
{
    return profile_add_stack(profile, PROFILE_EMPTY_STACK,
                             profile_add_named_frame(profile, marker, FRAME_MARKER));
}

/* Sets the sample's thread and stack. Returns false if damage took a part of them. */
static bool place(struct event_reader *reader, const struct jfr_plan *plan,
                  const struct jfr_object *event, struct profile_sample *sample)
{
    struct profile *profile = reader->profile;
    enum jfr_role leaf_role = plan->rule->peculiarity == JFR_CALL ? JFR_METHOD
                              : event->type->roles[JFR_CLASS]     ? JFR_CLASS
                                                                  : JFR_TYPE;
    struct jfr_stack stack = jfr_stacks_resolve(reader->stacks, event, JFR_STACK);
    if (plan->rule->peculiarity == JFR_STALL)
        stack = jfr_stall_join(&reader->progress->joints, reader->resolver, reader->stacks, event,
                               stack);
    uint32_t leaf = leaf_role == JFR_METHOD ? jfr_resolve_frame(reader->resolver, event)
                                            : jfr_resolve_class(reader->resolver, event, leaf_role);
    sample->thread =
        jfr_resolve_thread(reader->resolver, event, JFR_THREAD, reader->progress->process);
    if (reader->resolver->is_broken &&
        (stack.has_holes || (stack.id == JFR_MISSING && event->values[JFR_STACK]) ||
         (leaf == JFR_MISSING && leaf_role != JFR_TYPE && event->values[leaf_role]) ||
         (sample->thread == JFR_MISSING && event->values[JFR_THREAD])))
        return false;

    if (sample->thread == JFR_MISSING)
        sample->thread = jfr_unknown_thread(reader->resolver, reader->progress->process);
    bool is_marked = stack.is_marked || plan->rule->is_loss || stack.id == JFR_MISSING;
    if (plan->rule->is_loss)
        stack.id = marker_stack(profile, MARKER_LOST);
    else if (stack.id == JFR_MISSING)
        stack.id = marker_stack(profile, MARKER_INCOMPLETE_PREFIX "no stack]");
    if (is_marked)
        marker_count(profile, profile_stack_marker(profile, stack.id), sample);
    sample->stack = leaf == JFR_MISSING ? stack.id : profile_add_stack(profile, stack.id, leaf);
    return true;
}

/* All zeros for the empty stack. */
static struct profile_function top_function(const struct profile *profile, uint32_t stack)
{
    if (stack == PROFILE_EMPTY_STACK)
        return (struct profile_function){0};
    uint32_t frame = profile->stacks.items[stack].frame;
    return profile->functions.items[profile->frames.items[frame].function];
}

/* Whether this is the second jdk.JavaExceptionThrow of one Error. */
static bool repeats_error(struct event_reader *reader, const struct jfr_object *event)
{
    struct jfr_stack stack = jfr_stacks_resolve(reader->stacks, event, JFR_STACK);
    if (stack.id == JFR_MISSING)
        return reader->error_class && reader->error_class == event->values[JFR_CLASS] &&
               reader->error_thread == event->values[JFR_THREAD];
    struct profile_function top = top_function(reader->profile, stack.id);
    return strcmp(profile_text(reader->profile, top.owner), "java/lang/Error") == 0 &&
           strcmp(profile_text(reader->profile, top.name), "<init>") == 0;
}

/* Returns false for an event that must not count. */
static bool follow_throws(struct event_reader *reader, const struct jfr_plan *plan,
                          const struct jfr_object *event)
{
    enum jfr_peculiarity peculiarity = jfr_plan_peculiarity(plan);
    if (peculiarity == JFR_ERROR_THROW) {
        reader->error_thread = event->values[JFR_THREAD];
        reader->error_class = event->values[JFR_CLASS];
    }
    if (peculiarity != JFR_THROW)
        return true;
    reader->exceptions_kept += plan->rate_limit != NULL;
    bool is_repeat = repeats_error(reader, event);
    reader->error_class = 0;
    return !is_repeat;
}

/* The threads that the JDK's sampler passes over in a period leave no trace, but a full period. */
static void watch_thread_limit(struct event_reader *reader, const struct jfr_plan *plan,
                               uint64_t time_ns)
{
    unsigned limit = plan->rule->thread_limit;
    struct profile_event *event = &reader->profile->events.items[plan->event];
    if (!limit || !plan->has_period || plan->is_ours || !plan->interval || event->caveat)
        return;
    uint64_t period = time_ns / plan->interval;
    if (limit > 1 && ++*(unsigned *)hash_map_put(&reader->samples_by_period, &period, NULL) < limit)
        return;
    char *caveat = memory_format("at most %u thread%s at a time", limit, limit > 1 ? "s" : "");
    event->caveat = profile_add_text(reader->profile, caveat);
    free(caveat);
}

static void follow_tag(struct event_reader *reader, const struct jfr_object *event)
{
    const char *key = jfr_resolve_text(reader->resolver, event, JFR_NAME);
    const char *value = jfr_resolve_text(reader->resolver, event, JFR_VALUE);
    uint32_t *tags = hash_map_put(&reader->tags, &event->values[JFR_THREAD], NULL);
    *tags = *value ? tags_add(reader->profile, *tags, key, value)
                   : tags_remove(reader->profile, *tags, key);
}

static void add_sample(struct event_reader *reader, struct jfr_plan *plan,
                       const struct jfr_object *event)
{
    if (!follow_throws(reader, plan, event))
        return;
    struct profile_sample sample = {
        .time_ns = jfr_chunk_time_ns(reader->chunk, event->values[JFR_START_TIME]),
        .span_ns = jfr_chunk_span_ns(reader->chunk, jfr_object_amount(event, JFR_TIME_SPAN)),
        .state = jfr_resolve_state(reader->resolver, event, JFR_STATE),
    };
    if (plan->wall && sample.state != THREAD_STATE_UNKNOWN)
        plan = plan->wall;
    if (sample.state == THREAD_STATE_UNKNOWN)
        sample.state = plan->rule->state;
    enum jfr_role counter = plan->rule->weighing == JFR_BY_INTERVALS ? JFR_WEIGHT : JFR_SAMPLES;
    uint64_t count = jfr_object_amount(event, counter);
    sample.count = count ? (double)count : 1;
    if (!place(reader, plan, event, &sample)) {
        reader->progress->events_left_out++;
        return;
    }
    if (plan->lock && lock_class_is_lock(profile_text(
                          reader->profile, top_function(reader->profile, sample.stack).name)))
        plan = plan->lock;
    if (plan->event == JFR_MISSING)
        start_plan(reader, plan);
    watch_thread_limit(reader, plan, sample.time_ns);
    weigh(reader, plan, event, &sample);
    sample.event = plan->event;
    const uint32_t *tags = hash_map_find(&reader->tags, &event->values[JFR_THREAD]);
    sample.tags = tags ? *tags : TAGS_NONE;
    if (sample.count == 1)
        sample.span_ns = 0;
    profile_add_sample(reader->profile, &sample);
    if (jfr_plan_peculiarity(plan) == JFR_MALLOC)
        jfr_native_blocks_add(
            &reader->progress->blocks,
            (struct jfr_native_call){.address = jfr_object_amount(event, JFR_ADDRESS),
                                     .sample = sample});
}

static void add_free(struct event_reader *reader, const struct jfr_object *event)
{
    const struct jfr_native_call call = {
        .address = jfr_object_amount(event, JFR_ADDRESS),
        .sample.time_ns = jfr_chunk_time_ns(reader->chunk, event->values[JFR_START_TIME]),
        .is_free = true};
    jfr_native_blocks_add(&reader->progress->blocks, call);
}

/* Returns how many events of use it read: fewer than BATCH_EVENTS only at the end.
 */
static size_t read_batch(struct event_reader *reader, struct jfr_position *position,
                         struct jfr_object *batch)
{
    size_t count = 0;
    for (const struct jfr_type *type;
         count < BATCH_EVENTS && (type = jfr_chunk_next_event(reader->chunk, position));) {
        enum jfr_use use = jfr_plan_of(reader->plans, type)->use;
        if (use == JFR_FOR_SAMPLES || use == JFR_FOR_SETTINGS || use == JFR_FOR_PAUSES ||
            use == JFR_FOR_FREES || use == JFR_FOR_TAGS)
            count += read_event(reader, position, type, &batch[count]);
    }
    return count;
}

static void add_samples(struct event_reader *reader)
{
    struct jfr_position position = {0};
    struct jfr_object batch[BATCH_EVENTS];
    for (size_t count = BATCH_EVENTS; count == BATCH_EVENTS;) {
        count = read_batch(reader, &position, batch);
        jfr_stacks_prefetch(reader->stacks, batch, count);
        for (size_t i = 0; i < count; i++) {
            struct jfr_plan *plan = jfr_plan_of(reader->plans, batch[i].type);
            if (plan->use == JFR_FOR_SAMPLES)
                add_sample(reader, plan, &batch[i]);
            else if (plan->use == JFR_FOR_FREES)
                add_free(reader, &batch[i]);
            else if (plan->use == JFR_FOR_TAGS)
                follow_tag(reader, &batch[i]);
            else if (plan->use == JFR_FOR_PAUSES)
                jfr_pauses_add(&reader->progress->pauses, reader->resolver,
                               reader->progress->process, plan->pause_part, &batch[i]);
            else
                jfr_plans_follow_setting(reader->plans, reader->resolver, &batch[i]);
        }
    }
}

void jfr_events_read(struct jfr_chunk *chunk, struct profile *profile,
                     struct jfr_progress *progress)
{
    struct event_reader reader = {.chunk = chunk, .profile = profile, .progress = progress};
    struct jfr_resolver resolver = {.chunk = chunk, .profile = profile};
    reader.resolver = &resolver;
    reader.samples_by_period = HASH_MAP_OF(uint64_t, unsigned);
    reader.tags = HASH_MAP_OF(uint64_t, uint32_t);
    reader.stacks = jfr_stacks_new(&resolver);
    reader.plans = jfr_plans_new(chunk->metadata);
    survey(&reader);
    resolver.is_broken = jfr_chunk_may_lack_constants(chunk);

    add_samples(&reader);
    jfr_native_blocks_end_chunk(&progress->blocks);
    /* A cut loses events too, and has a warning of its own. */
    if (reader.exceptions_kept && !resolver.is_broken) {
        progress->exceptions_made += reader.exceptions_made;
        progress->exceptions_kept += reader.exceptions_kept;
    }
    hash_map_free(&reader.samples_by_period);
    hash_map_free(&reader.tags);
    jfr_plans_free(reader.plans);
    jfr_stacks_free(reader.stacks);
    buffer_free(&resolver.text);
}
