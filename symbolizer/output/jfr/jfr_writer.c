#include "symbolizer/output/jfr/jfr_writer.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/output/jfr/constants.h"
#include "symbolizer/output/jfr/encoding.h"
#include "symbolizer/output/jfr/routes.h"
#include "symbolizer/profile/jfr_format.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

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
    FILE *out;
    struct jfr_routes routes;
    struct jfr_constants *constants;
    struct event_state *events;
    uint64_t origin_ns;
    struct buffer metadata;
    struct buffer record;
    /* The chunk in hand. */
    struct buffer records;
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

static void start_chunk(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    uint64_t ticks = writer->start_ticks;
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        uint32_t type = writer->routes.types[i];
        writer->events[i].has_weight = false;
        if (!type)
            continue;
        add_setting(writer, type, ticks, "enabled", "true");
        if (jfr_route_needs_name(type)) {
            add_setting(writer, type, ticks, "event", profile_text(profile, event->name));
            add_setting(writer, type, ticks, "unit", weight_unit_name(event->unit));
        }
        if (!event->interval)
            continue;
        /* Some readers turn samples into time by the JDK's setting, some by async-profiler's. */
        if (event->unit == WEIGHT_NANOSECONDS && jfr_schema_holds(type, JFR_HOLDS_STATE) &&
            event->interval >= NS_PER_MS)
            add_number_setting(writer, type, ticks, "period", event->interval, " ns");
        add_number_setting(writer, type, ticks, "interval", event->interval, "");
    }
}

static void end_chunk(struct writer *writer)
{
    /* Mission Control takes chunks that start at one time for copies of each other. */
    if (writer->end_ticks == writer->start_ticks)
        writer->end_ticks++;
    struct buffer *records = &writer->records;
    size_t records_offset = JFR_HEADER_BYTES + writer->metadata.count;
    size_t checkpoint_offset = records_offset + records->count;
    jfr_constants_move(writer->constants, writer->end_ticks, records);

    struct buffer *header = &writer->record;
    buffer_add(header, JFR_MAGIC, sizeof(JFR_MAGIC));
    buffer_add_big_endian(header, 2, 2);
    buffer_add_big_endian(header, 0, 2);
    const uint64_t fields[] = {
        records_offset + records->count,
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
    fwrite(records->items, 1, records->count, writer->out);
    header->count = records->count = 0;
    writer->start_ticks = writer->end_ticks;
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
    const uint64_t contents[JFR_CONTENT_COUNT] = {
        [JFR_HOLDS_NO_NUMBER] = (uint64_t)INT64_MIN,
        [JFR_HOLDS_TIME] = ticks,
        [JFR_HOLDS_THREAD] = jfr_thread_key(writer->constants, sample->thread),
        [JFR_HOLDS_STACK] =
            jfr_stack_key(writer->constants, has_class ? leaf->parent : sample->stack),
        [JFR_HOLDS_STATE] = jfr_state_key(writer->constants, sample->state),
        [JFR_HOLDS_CLASS] = has_class ? jfr_class_key(writer->constants, leaf->frame) : 0,
        [JFR_HOLDS_WEIGHT] = sample->weight,
        [JFR_HOLDS_OBSERVED] = sample->observed,
        [JFR_HOLDS_COUNT] = (uint64_t)sample->count,
        [JFR_HOLDS_SPAN] = sample->span_ns,
    };
    jfr_add_varint(&writer->record, type);
    for (const struct jfr_schema_field *field = jfr_schema_fields(type); field->name; field++)
        jfr_add_varint(&writer->record, contents[field->content]);
    jfr_move_record(&writer->records, &writer->record);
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
    jfr_schema_add_metadata(&writer->metadata, writer->routes.own_events.items,
                            writer->routes.own_events.count);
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
        .out = out,
        .constants = jfr_constants_new(profile),
        .events = memory_zeroed(profile->events.count, sizeof(*writer.events)),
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
    jfr_routes_free(&writer.routes);
    jfr_constants_free(writer.constants);
    buffer_free(&writer.metadata);
    buffer_free(&writer.record);
    buffer_free(&writer.records);
    return result;
}
