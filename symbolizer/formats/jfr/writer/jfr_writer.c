#include "symbolizer/formats/jfr/writer/jfr_writer.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/jfr/jfr_format.h"
#include "symbolizer/formats/jfr/writer/constants.h"
#include "symbolizer/formats/jfr/writer/encoding.h"
#include "symbolizer/formats/jfr/writer/routes.h"
#include "symbolizer/formats/jfr/writer/stalls.h"
#include "symbolizer/profile/lock_holders.h"
#include "symbolizer/profile/tags.h"
#include "symbolizer/report/doubts.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    CHUNK_BYTES = 16 << 20,
    /* About 15 GB. Counts from a collapsed file may really be bytes or nanoseconds. */
    EVENT_LIMIT = 1000000000,
    HEADER_COMPRESSED_INTEGERS = 1,
};

struct event_state {
    /* What rounding to whole samples has left over. */
    double count_left;
    uint64_t weight_left;
    /* What this chunk's settings say that a sample weighs, if they do yet. */
    bool has_weight;
    uint64_t weight;
};

/* A tick is a nanosecond, counted from `origin_ns`. */
struct writer {
    const struct profile *profile;
    const struct report *report;
    FILE *out;
    struct jfr_routes routes;
    /* JFR_TYPE_CPU_SAMPLE or JFR_TYPE_EXECUTION_SAMPLE. */
    enum jfr_type_id execution_sample;
    struct jfr_constants *constants;
    struct event_state *events;
    uint64_t origin_ns;
    uint64_t stall_count;
    struct buffer metadata;
    struct buffer record;
    /* The chunk in hand. */
    struct buffer records;
    /* By thread: the tags that its events have said. */
    uint32_t *said_tags;
    uint64_t start_ticks;
    uint64_t end_ticks;
};

static void add_setting(struct writer *writer, uint32_t type, uint64_t ticks, const char *name,
                        const char *value)
{
    jfr_add_varint(&writer->record, JFR_TYPE_ACTIVE_SETTING);
    jfr_add_varint(&writer->record, ticks);
    jfr_add_varint(&writer->record, type);
    jfr_add_string(&writer->record, name);
    jfr_add_string(&writer->record, value);
    jfr_move_record(&writer->records, &writer->record);
}

static void add_number_setting(struct writer *writer, uint32_t type, uint64_t ticks,
                               const char *name, uint64_t value, const char *unit)
{
    char text[32];
    snprintf(text, sizeof(text), "%" PRIu64 "%s", value, unit);
    add_setting(writer, type, ticks, name, text);
}

static void add_tag(struct writer *writer, uint32_t thread, uint64_t ticks, uint32_t key,
                    uint32_t value)
{
    jfr_add_varint(&writer->record, JFR_TYPE_TAG);
    jfr_add_varint(&writer->record, ticks);
    jfr_add_varint(&writer->record, jfr_thread_key(writer->constants, thread));
    jfr_add_string(&writer->record, profile_text(writer->profile, key));
    jfr_add_string(&writer->record, profile_text(writer->profile, value));
    jfr_move_record(&writer->records, &writer->record);
}

static void add_changed_tags(struct writer *writer, const struct profile_sample *sample,
                             uint64_t ticks)
{
    const struct profile *profile = writer->profile;
    const struct profile_tag *tags = profile->tags.items;
    uint32_t said = writer->said_tags[sample->thread];
    if (said == sample->tags)
        return;
    writer->said_tags[sample->thread] = sample->tags;
    for (uint32_t id = said; id; id = tags[id].parent) {
        if (!tags_find(profile, sample->tags, profile_text(profile, tags[id].key)))
            add_tag(writer, sample->thread, ticks, tags[id].key, 0);
    }
    for (uint32_t id = sample->tags; id; id = tags[id].parent) {
        if (tags_find(profile, said, profile_text(profile, tags[id].key)) != tags[id].value)
            add_tag(writer, sample->thread, ticks, tags[id].key, tags[id].value);
    }
}

static void describe_doubts(struct writer *writer, uint32_t type, const struct profile_event *event)
{
    const struct report_source *source = &writer->report->source;
    struct buffer summary = {0};
    doubts_add_summary(&summary, writer->report, source);
    if (summary.count &&
        strcmp(source->doubts->event, profile_text(writer->profile, event->name)) == 0)
        add_setting(writer, type, writer->start_ticks, "inlining", buffer_text(&summary));
    buffer_free(&summary);
}

static void describe_type(struct writer *writer, uint32_t type, const struct profile_event *event)
{
    uint64_t ticks = writer->start_ticks;
    add_setting(writer, type, ticks, "enabled", "true");
    add_setting(writer, type, ticks, "event", jfr_route_name(&writer->routes, type));
    add_setting(writer, type, ticks, "unit", weight_unit_name(event->unit));
    if (event->caveat)
        add_setting(writer, type, ticks, "caveat", profile_text(writer->profile, event->caveat));
    describe_doubts(writer, type, event);
    if (!event->interval)
        return;
    /* Some readers turn samples into time by the JDK's setting, some by async-profiler's. */
    bool is_sampled =
        jfr_schema_holds(type, JFR_HOLDS_STATE) || jfr_schema_holds(type, JFR_HOLDS_CPU_STATE);
    if (event->unit == WEIGHT_NANOSECONDS && is_sampled && event->interval >= NS_PER_MS)
        add_number_setting(writer, type, ticks, "period", event->interval, " ns");
    add_number_setting(writer, type, ticks, "interval", event->interval, "");
}

static void start_chunk(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct profile_event *sampled = NULL;
    memset(writer->said_tags, 0, profile->threads.count * sizeof(*writer->said_tags));
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        uint32_t type = writer->routes.types[i];
        writer->events[i].has_weight = false;
        if (type == writer->execution_sample)
            sampled = event;
        else if (type)
            describe_type(writer, type, event);
        if (type == JFR_TYPE_MONITOR_ENTER)
            describe_type(writer, JFR_TYPE_THREAD_PARK, event);
    }
    for (enum jfr_type_id type = 0; type < JFR_TYPE_FIRST_OWN; type++) {
        if (!jfr_stall_may_copy(&writer->routes, type))
            continue;
        add_setting(writer, type, writer->start_ticks, "enabled", "true");
        add_setting(writer, type, writer->start_ticks, JFR_COPY_SETTING, "asprof.Stall");
    }
    /* Readers made for async-profiler take the last setting of a name, whatever its type, to be
     * about jdk.ExecutionSample. */
    if (sampled)
        describe_type(writer, writer->execution_sample, sampled);
}

/* The constants come before the events, so that a cut file has those of every event that is left.
 */
static void end_chunk(struct writer *writer)
{
    /* Mission Control takes chunks that start at one time for copies of each other. */
    if (writer->end_ticks == writer->start_ticks)
        writer->end_ticks++;
    struct buffer *records = &writer->records;
    size_t checkpoint_offset = JFR_HEADER_BYTES + writer->metadata.count;
    struct buffer checkpoint = {0};
    jfr_constants_move(writer->constants, writer->start_ticks, &checkpoint);

    struct buffer *header = &writer->record;
    buffer_add(header, JFR_MAGIC, sizeof(JFR_MAGIC));
    buffer_add_big_endian(header, 2, 2);
    buffer_add_big_endian(header, 0, 2);
    const uint64_t fields[] = {
        checkpoint_offset + checkpoint.count + records->count,
        checkpoint_offset,
        JFR_HEADER_BYTES,
        writer->origin_ns + writer->start_ticks,
        writer->end_ticks - writer->start_ticks,
        writer->start_ticks,
        NS_PER_SECOND,
    };
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        buffer_add_big_endian(header, fields[i], 8);
    buffer_add_big_endian(header, HEADER_COMPRESSED_INTEGERS, 4);
    fwrite(header->items, 1, header->count, writer->out);
    fwrite(writer->metadata.items, 1, writer->metadata.count, writer->out);
    fwrite(checkpoint.items, 1, checkpoint.count, writer->out);
    if (records->count)
        fwrite(records->items, 1, records->count, writer->out);
    buffer_free(&checkpoint);
    header->count = records->count = 0;
    writer->start_ticks = writer->end_ticks;
}

static void add_record(struct writer *writer, uint32_t type, const uint64_t *contents)
{
    jfr_add_varint(&writer->record, type);
    for (const struct jfr_schema_field *field = jfr_schema_fields(type); field->name; field++)
        jfr_add_varint(&writer->record, contents[field->content]);
    jfr_move_record(&writer->records, &writer->record);
}

static void add_stall(struct writer *writer, const struct profile_sample *sample,
                      uint64_t *contents)
{
    enum jfr_type_id copies[JFR_MOST_STALL_COPIES] = {0};
    jfr_stall_describe(writer->constants, writer->profile, sample, contents, copies);
    contents[JFR_HOLDS_STALL_NUMBER] = ++writer->stall_count;
    add_record(writer, JFR_TYPE_STALL, contents);
    for (size_t i = 0; i < JFR_MOST_STALL_COPIES; i++) {
        if (jfr_stall_may_copy(&writer->routes, copies[i]))
            add_record(writer, copies[i], contents);
    }
}

/* `sample` is whole, and is a single one unless the type holds a count. */
static void add_event(struct writer *writer, uint32_t type, const struct profile_sample *sample)
{
    if (writer->records.count + jfr_constants_size(writer->constants) >= CHUNK_BYTES) {
        end_chunk(writer);
        start_chunk(writer);
    }
    const struct profile *profile = writer->profile;
    uint64_t ticks = sample->time_ns > writer->origin_ns ? sample->time_ns - writer->origin_ns : 0;
    if (ticks + sample->span_ns > writer->end_ticks)
        writer->end_ticks = ticks + sample->span_ns;

    add_changed_tags(writer, sample, ticks);
    struct event_state *event = &writer->events[sample->event];
    if (!jfr_schema_holds(type, JFR_HOLDS_WEIGHT) &&
        (!event->has_weight || event->weight != sample->weight)) {
        add_number_setting(writer, type, ticks, "weight", sample->weight, "");
        event->has_weight = true;
        event->weight = sample->weight;
    }

    const struct profile_stack *leaf = &profile->stacks.items[sample->stack];
    bool has_class = sample->stack != PROFILE_EMPTY_STACK &&
                     profile->frames.items[leaf->frame].kind == FRAME_CLASS &&
                     jfr_schema_holds(type, JFR_HOLDS_CLASS);
    uint64_t contents[JFR_CONTENT_COUNT] = {
        [JFR_HOLDS_NO_NUMBER] = (uint64_t)INT64_MIN,
        [JFR_HOLDS_ONE] = 1,
        [JFR_HOLDS_TIME] = ticks,
        [JFR_HOLDS_THREAD] = jfr_thread_key(writer->constants, sample->thread),
        [JFR_HOLDS_STATE] = jfr_state_key(sample->state),
        [JFR_HOLDS_CPU_STATE] = JFR_CPU_STATE_KEY,
        [JFR_HOLDS_CLASS] = has_class ? jfr_class_key(writer->constants, leaf->frame) : 0,
        [JFR_HOLDS_WEIGHT] = sample->weight,
        [JFR_HOLDS_OBSERVED] = sample->observed,
        [JFR_HOLDS_COUNT] = (uint64_t)sample->count,
        [JFR_HOLDS_SPAN] = sample->span_ns,
    };
    /* Our own samples of `lock` have the time of the wait's end, and JFR wants its start. */
    if (strcmp(profile_text(profile, profile->events.items[sample->event].name), LOCK_EVENT) == 0)
        contents[JFR_HOLDS_TIME] = ticks > sample->observed ? ticks - sample->observed : 0;
    if (type == JFR_TYPE_STALL) {
        add_stall(writer, sample, contents);
        return;
    }
    contents[JFR_HOLDS_STACK] =
        jfr_stack_key(writer->constants, has_class ? leaf->parent : sample->stack);
    add_record(writer, type, contents);
}

/* One event for each sample of a run, which share its time and its weight evenly. */
static void add_run(struct writer *writer, uint32_t type, const struct profile_sample *run)
{
    uint64_t count = (uint64_t)run->count;
    struct profile_sample single = *run;
    single.count = 1;
    single.span_ns = 0;
    for (uint64_t i = 0; i < count && !ferror(writer->out); i++) {
        if (i > 0)
            single.time_ns = run->time_ns + (uint64_t)((__uint128_t)run->span_ns * i / (count - 1));
        single.weight = run->weight / count + (i < run->weight % count);
        add_event(writer, type, &single);
    }
}

static int add_sample(void *context, const struct profile_sample *sample)
{
    struct writer *writer = context;
    struct event_state *event = &writer->events[sample->event];
    struct profile_sample whole = *sample;
    whole.count = floor(event->count_left + sample->count + 0.5);
    whole.weight += event->weight_left;
    event->count_left += sample->count - whole.count;
    event->weight_left = whole.count < 1 ? whole.weight : 0;
    if (whole.count < 1)
        return 0;
    uint32_t type = jfr_route(&writer->routes, writer->profile, sample);
    if (jfr_schema_holds(type, JFR_HOLDS_COUNT))
        add_event(writer, type, &whole);
    else
        add_run(writer, type, &whole);
    return 0;
}

static int count_sample(void *context, const struct profile_sample *sample)
{
    double *counts = context;
    counts[sample->event] += sample->count;
    return 0;
}

static int check_counts(const struct writer *writer, const double *counts, struct error *error)
{
    for (size_t i = 0; i < writer->profile->events.count; i++) {
        bool is_expanded = !jfr_schema_holds(writer->routes.types[i], JFR_HOLDS_COUNT);
        if (counts[i] > (is_expanded ? EVENT_LIMIT : 0x1p62))
            return error_set(error, -EFBIG,
                             "%.0f samples are too many for JFR, which takes an event for each "
                             "(the limit is %d); select fewer, or use -o pprof",
                             counts[i], EVENT_LIMIT);
    }
    return 0;
}

static int write_chunks(struct writer *writer, const struct report_source *source, uint32_t event,
                        struct error *error)
{
    bool has_cpu = writer->routes.held[JFR_TYPE_CPU_SAMPLE] != NULL;
    writer->execution_sample = has_cpu ? JFR_TYPE_CPU_SAMPLE : JFR_TYPE_EXECUTION_SAMPLE;
    jfr_schema_add_metadata(&writer->metadata,
                            has_cpu ? JFR_TYPE_EXECUTION_SAMPLE : JFR_TYPE_CPU_SAMPLE,
                            writer->routes.own_events.items, writer->routes.own_events.count);
    start_chunk(writer);
    int result = report_visit(source, event, add_sample, writer, error);
    if (source->selection->end_ns > writer->origin_ns + writer->end_ticks)
        writer->end_ticks = source->selection->end_ns - writer->origin_ns;
    if (!result)
        end_chunk(writer);
    return result;
}

int jfr_write(const struct report *report, FILE *out, struct error *error)
{
    const struct report_source *source = &report->source;
    const struct profile *profile = source->profile;
    uint32_t event = report->options->event ? source->event : SELECTION_ALL_EVENTS;
    struct writer writer = {
        .profile = profile,
        .report = report,
        .out = out,
        .constants = jfr_constants_new(profile),
        .events = memory_zeroed(profile->events.count, sizeof(*writer.events)),
        .said_tags = memory_zeroed(profile->threads.count, sizeof(*writer.said_tags)),
        .origin_ns = source->selection->start_ns,
    };
    double *counts = memory_zeroed(profile->events.count, sizeof(*counts));
    int result = report_visit(source, event, count_sample, counts, error);
    jfr_routes_init(&writer.routes, profile, counts);
    if (!result)
        result = check_counts(&writer, counts, error);
    if (!result)
        result = write_chunks(&writer, source, event, error);

    free(counts);
    free(writer.events);
    free(writer.said_tags);
    jfr_routes_free(&writer.routes);
    jfr_constants_free(writer.constants);
    buffer_free(&writer.metadata);
    buffer_free(&writer.record);
    buffer_free(&writer.records);
    return result;
}
