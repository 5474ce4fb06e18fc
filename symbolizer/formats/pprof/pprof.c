#include "symbolizer/formats/pprof/pprof.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/pprof/pprof_fields.h"
#include "symbolizer/profile/suspects.h"
#include "symbolizer/report/doubts.h"
#include "symbolizer/report/protobuf_stream.h"
#include "symbolizer/report/stack_totals.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* It only tells readers that every location has its name already. */
enum { THE_MAPPING = 1 };

struct pprof_sample {
    uint32_t thread;
    uint32_t stack;
    uint32_t tags;
    bool is_approximate;
    struct tally tally;
};

struct pprof {
    const struct report *report;
    const struct profile *profile;
    struct protobuf_stream stream;
    struct string_table *strings;
    VECTOR(struct pprof_sample) samples;
    /* From thread, stack and tags, from name and file, and from function and line. */
    struct hash_map sample_indexes, function_ids, location_ids;
    /* By the profile's frame and thread ids: a location or 0, and the encoded labels. */
    uint32_t *frame_locations;
    struct buffer *thread_labels;
    struct pprof_types types;
    bool has_weights;
    /* pprof's values are whole. This is what rounding has owed so far, so that the total holds. */
    double owed_count;
    /* Scratch. */
    struct buffer text, message, part, sample, list;
};

static uint32_t string_id(struct pprof *pprof, const char *text)
{
    pprof->text.count = 0;
    text_add_printable(&pprof->text, text);
    return string_table_add(pprof->strings, buffer_text(&pprof->text));
}

static uint32_t function_id(struct pprof *pprof, const char *name, const char *file)
{
    uint32_t key[2];
    key[0] = string_id(pprof, name);
    key[1] = string_id(pprof, file);
    uint32_t *id = hash_map_put(&pprof->function_ids, key, NULL);
    if (!*id) {
        *id = (uint32_t)pprof->function_ids.count;
        protobuf_add_number(&pprof->message, FUNCTION_ID, *id);
        protobuf_add_number(&pprof->message, FUNCTION_NAME, key[0]);
        protobuf_add_number(&pprof->message, FUNCTION_FILENAME, key[1]);
        protobuf_stream_move(&pprof->stream, PROFILE_FUNCTION, &pprof->message);
    }
    return *id;
}

static uint32_t location_id(struct pprof *pprof, const char *name, const char *file, uint32_t line)
{
    const uint32_t key[] = {function_id(pprof, name, file), line};
    uint32_t *id = hash_map_put(&pprof->location_ids, key, NULL);
    if (!*id) {
        *id = (uint32_t)pprof->location_ids.count;
        protobuf_add_number(&pprof->message, LOCATION_ID, *id);
        protobuf_add_number(&pprof->message, LOCATION_MAPPING_ID, THE_MAPPING);
        protobuf_add_number(&pprof->part, LINE_FUNCTION_ID, key[0]);
        protobuf_add_number(&pprof->part, LINE_LINE, line);
        protobuf_move(&pprof->message, LOCATION_LINE, &pprof->part);
        protobuf_stream_move(&pprof->stream, PROFILE_LOCATION, &pprof->message);
    }
    return *id;
}

static uint32_t frame_location(struct pprof *pprof, uint32_t id)
{
    if (!pprof->frame_locations[id]) {
        const struct profile *profile = pprof->profile;
        const struct profile_frame *frame = &profile->frames.items[id];
        uint32_t name = naming_frame(pprof->report->source.naming, id);
        const char *file =
            profile_text(profile, profile->functions.items[frame->function].source_file);
        pprof->frame_locations[id] =
            location_id(pprof, report_name(pprof->report, name), file, frame->line);
    }
    return pprof->frame_locations[id];
}

static void add_label(struct pprof *pprof, struct buffer *labels, const char *key,
                      const char *value)
{
    if (!*value)
        return;
    protobuf_add_number(&pprof->part, LABEL_KEY, string_id(pprof, key));
    protobuf_add_number(&pprof->part, LABEL_STR, string_id(pprof, value));
    protobuf_move(labels, SAMPLE_LABEL, &pprof->part);
}

/* As text, because pprof takes a numeric label for a quantity and scales it. */
static void add_id_label(struct pprof *pprof, struct buffer *labels, const char *key, uint32_t id)
{
    char text[16] = "";
    if (id)
        snprintf(text, sizeof(text), "%u", id);
    add_label(pprof, labels, key, text);
}

static const struct buffer *labels_of(struct pprof *pprof, uint32_t id)
{
    struct buffer *labels = &pprof->thread_labels[id];
    if (!labels->count) {
        const struct profile *profile = pprof->profile;
        const struct profile_thread *thread = &profile->threads.items[id];
        const struct profile_process *process = &profile->processes.items[thread->process];
        add_id_label(pprof, labels, "pid", process->pid);
        add_label(pprof, labels, "process", profile_text(profile, process->name));
        add_label(pprof, labels, "host", profile_text(profile, process->host));
        add_label(pprof, labels, "container", profile_text(profile, process->container));
        add_id_label(pprof, labels, "tid", thread->tid);
        add_label(pprof, labels, "thread", profile_text(profile, thread->name));
    }
    return labels;
}

static void add_tag_labels(struct pprof *pprof, uint32_t tags)
{
    const struct profile *profile = pprof->profile;
    for (uint32_t id = tags; id; id = profile->tags.items[id].parent) {
        const char *key = profile_text(profile, profile->tags.items[id].key);
        char *label =
            memory_format("%s%s", pprof_label_of(key) != PPROF_TAG ? PPROF_TAG_PREFIX : "", key);
        add_label(pprof, &pprof->sample, label,
                  profile_text(profile, profile->tags.items[id].value));
        free(label);
    }
}

static void list_named_frame(struct pprof *pprof, const char *name)
{
    if (*name)
        buffer_add_varint(&pprof->list, location_id(pprof, name, "", 0));
}

/* Leaf first. */
static void list_locations(struct pprof *pprof, const struct pprof_sample *sample)
{
    const struct report *report = pprof->report;
    const struct profile *profile = pprof->profile;
    if (sample->stack == PROFILE_EMPTY_STACK)
        list_named_frame(pprof, FRAME_NAME_NO_STACK);
    for (uint32_t id = sample->stack; id; id = profile->stacks.items[id].parent)
        buffer_add_varint(&pprof->list, frame_location(pprof, profile->stacks.items[id].frame));
    struct naming *naming = report->source.naming;
    uint32_t process = profile->threads.items[sample->thread].process;
    if (report->options->per_thread)
        list_named_frame(pprof, report_name(report, naming_thread(naming, sample->thread)));
    if (report->source.shows_processes)
        list_named_frame(pprof, report_name(report, naming_process(naming, process)));
    list_named_frame(pprof, report_name(report, naming_tags(naming, sample->tags)));
}

static void write_sample(struct pprof *pprof, const struct pprof_sample *sample)
{
    list_locations(pprof, sample);
    protobuf_move(&pprof->sample, SAMPLE_LOCATION_ID, &pprof->list);
    pprof->owed_count += sample->tally.count;
    double count = fmax(0, round(pprof->owed_count));
    pprof->owed_count -= count;
    if (pprof->types.count)
        buffer_add_varint(&pprof->list, count < 0x1p63 ? (uint64_t)count : INT64_MAX);
    if (pprof->has_weights)
        buffer_add_varint(&pprof->list, sample->tally.weight);
    protobuf_move(&pprof->sample, SAMPLE_VALUE, &pprof->list);
    const struct buffer *labels = labels_of(pprof, sample->thread);
    buffer_add(&pprof->sample, labels->items, labels->count);
    add_tag_labels(pprof, sample->tags);
    add_label(pprof, &pprof->sample, "inlining", sample->is_approximate ? "approximate" : "");
    protobuf_stream_move(&pprof->stream, PROFILE_SAMPLE, &pprof->sample);
}

static void write_value_type(struct pprof *pprof, unsigned field, const char *type,
                             const char *unit)
{
    protobuf_add_number(&pprof->message, VALUE_TYPE_TYPE, string_id(pprof, type));
    protobuf_add_number(&pprof->message, VALUE_TYPE_UNIT, string_id(pprof, unit));
    protobuf_stream_move(&pprof->stream, field, &pprof->message);
}

static void write_header(struct pprof *pprof)
{
    static const char *const units[] = {
        [WEIGHT_COUNT] = "count", [WEIGHT_NANOSECONDS] = "nanoseconds", [WEIGHT_BYTES] = "bytes"};
    const struct report_options *options = pprof->report->options;
    const struct selection *selection = pprof->report->source.selection;
    const struct selection_event *event = report_event(&pprof->report->source);
    struct buffer *fields = &pprof->stream.fields;
    const struct pprof_types *types = &pprof->types;
    if (types->count)
        write_value_type(pprof, PROFILE_SAMPLE_TYPE, types->count, "count");
    if (pprof->has_weights) {
        write_value_type(pprof, PROFILE_SAMPLE_TYPE, types->weight, units[event->unit]);
        write_value_type(pprof, PROFILE_PERIOD_TYPE, types->period, units[types->period_unit]);
        protobuf_add_number(fields, PROFILE_PERIOD,
                            types->period_unit == event->unit ? event->interval : 1);
    }
    bool shows_weight =
        !types->count || (pprof->has_weights && report_shows_weight(options, event->unit));
    protobuf_add_number(fields, PROFILE_DEFAULT_SAMPLE_TYPE,
                        string_id(pprof, shows_weight ? types->weight : types->count));
    protobuf_add_number(fields, PROFILE_TIME_NANOS, selection->start_ns);
    protobuf_add_number(fields, PROFILE_DURATION_NANOS, selection->end_ns - selection->start_ns);
    if (options->title)
        protobuf_add_number(fields, PROFILE_COMMENT, string_id(pprof, options->title));
    struct buffer doubts = {0};
    doubts_add_summary(&doubts, pprof->report, &pprof->report->source);
    if (doubts.count)
        protobuf_add_number(fields, PROFILE_COMMENT, string_id(pprof, buffer_text(&doubts)));
    buffer_free(&doubts);
    protobuf_add_number(&pprof->message, MAPPING_ID, THE_MAPPING);
    protobuf_add_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
    protobuf_stream_move(&pprof->stream, PROFILE_MAPPING, &pprof->message);
}

static void write_profile(struct pprof *pprof)
{
    write_header(pprof);
    for (size_t i = 0; i < pprof->samples.count && !ferror(pprof->stream.out); i++)
        write_sample(pprof, &pprof->samples.items[i]);
    for (uint32_t id = 0; id < string_table_count(pprof->strings); id++) {
        buffer_add_text(&pprof->message, string_table_text(pprof->strings, id));
        protobuf_stream_move(&pprof->stream, PROFILE_STRING_TABLE, &pprof->message);
    }
}

static int add_sample(void *context, const struct profile_sample *sample)
{
    struct pprof *pprof = context;
    uint32_t stack = suspects_strip(pprof->profile, sample->stack);
    struct pprof_sample empty = {.thread = sample->thread,
                                 .stack = stack,
                                 .tags = sample->tags,
                                 .is_approximate = stack != sample->stack};
    const uint32_t key[] = {empty.thread, empty.stack, empty.tags, empty.is_approximate};
    uint32_t index = hash_map_intern(&pprof->sample_indexes, &pprof->samples, key, empty);
    tally_add(&pprof->samples.items[index].tally, (struct tally){sample->count, sample->weight});
    return 0;
}

static void release(struct pprof *pprof)
{
    struct buffer *scratch[] = {&pprof->text, &pprof->message, &pprof->part, &pprof->sample,
                                &pprof->list};
    for (size_t i = 0; i < ARRAY_COUNT(scratch); i++)
        buffer_free(scratch[i]);
    for (size_t i = 0; i < pprof->profile->threads.count; i++)
        buffer_free(&pprof->thread_labels[i]);
    free(pprof->thread_labels);
    free(pprof->frame_locations);
    hash_map_free(&pprof->sample_indexes);
    hash_map_free(&pprof->function_ids);
    hash_map_free(&pprof->location_ids);
    vector_free(&pprof->samples);
    string_table_free(pprof->strings);
}

int pprof_write_as(const struct report *report, const struct pprof_types *types, FILE *out,
                   struct error *error)
{
    const struct profile *profile = report->source.profile;
    struct pprof pprof = {
        .report = report,
        .profile = profile,
        .strings = string_table_new(),
        .sample_indexes = HASH_MAP_OF(uint32_t[4], uint32_t),
        .function_ids = HASH_MAP_OF(uint32_t[2], uint32_t),
        .location_ids = HASH_MAP_OF(uint32_t[2], uint32_t),
        .frame_locations = memory_zeroed(profile->frames.count, sizeof(uint32_t)),
        .thread_labels = memory_zeroed(profile->threads.count, sizeof(struct buffer)),
        .types = *types,
        .has_weights = !report_lacks_weights(report),
    };
    if (!pprof.has_weights)
        pprof.types.count = types->count ?: "samples";
    int result = report_visit_with_suspects(&report->source, report->source.event, add_sample,
                                            &pprof, error);
    if (!result && !protobuf_stream_open(&pprof.stream, out))
        result = error_set(error, -ENOMEM, "cannot compress the pprof file: out of memory");
    if (!result) {
        write_profile(&pprof);
        protobuf_stream_close(&pprof.stream);
    }
    release(&pprof);
    return result;
}

int pprof_write(const struct report *report, FILE *out, struct error *error)
{
    const struct selection_event *event = report_event(&report->source);
    const struct pprof_types types = {"samples", event->name, event->name, event->unit};
    return pprof_write_as(report, &types, out, error);
}
