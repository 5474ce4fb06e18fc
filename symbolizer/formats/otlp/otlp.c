#include "symbolizer/formats/otlp/otlp.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/version.h"
#include "symbolizer/formats/otlp/otlp_dictionary.h"
#include "symbolizer/profile/container_id.h"
#include "symbolizer/profile/pod_name.h"
#include "symbolizer/profile/process_host.h"
#include "symbolizer/profile/suspects.h"
#include "symbolizer/profile/tags.h"
#include "symbolizer/report/protobuf_stream.h"
#include "symbolizer/report/stack_totals.h"

#include <math.h>
#include <string.h>

/* Field numbers, by message. */
enum { DATA_RESOURCE_PROFILES = 1, DATA_DICTIONARY = 2 };
enum { RESOURCE_PROFILES_RESOURCE = 1, RESOURCE_PROFILES_SCOPE_PROFILES = 2 };
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_PROFILES_SCOPE = 1, SCOPE_PROFILES_PROFILES = 2 };
enum { SCOPE_NAME = 1, SCOPE_VERSION = 2 };
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLES = 2,
    PROFILE_TIME = 3,
    PROFILE_DURATION = 4,
    PROFILE_PERIOD_TYPE = 5,
    PROFILE_PERIOD = 6,
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES = 2, SAMPLE_LINK = 3, SAMPLE_VALUES = 4 };

/* Totals are sorted by the first two. */
struct total_key {
    uint32_t process;
    uint32_t event;
    uint32_t thread;
    uint32_t tags;
    uint32_t is_approximate;
    /* In the dictionary. */
    uint32_t stack;
};

struct total {
    struct total_key key;
    struct tally tally;
};

struct writer {
    const struct report *report;
    const struct profile *profile;
    const struct otlp_options *options;
    struct otlp_dictionary *dictionary;
    VECTOR(struct total) totals;
    struct hash_map total_indexes;
    /* By event: it has samples without weights, so its values are counts. */
    bool *lacks_weights;
    /* Values are whole. This is what rounding has owed so far, so that the total holds. */
    double owed_count;
    double sample_count;
};

static int add_to_total(void *context, const struct profile_sample *sample)
{
    struct writer *writer = context;
    const struct profile *profile = writer->profile;
    writer->lacks_weights[sample->event] |= profile_lacks_weight(profile, sample);
    uint32_t stack = suspects_strip(profile, sample->stack);
    const struct otlp_options *options = writer->options;
    if (options->share_count &&
        hash_bytes(&stack, sizeof(stack)) % options->share_count != options->share)
        return 0;
    uint32_t process = profile->threads.items[sample->thread].process;
    uint32_t build_ids = profile->processes.items[process].build_ids;
    const struct total empty = {.key = {process, sample->event, sample->thread, sample->tags,
                                        stack != sample->stack,
                                        otlp_stack(writer->dictionary, stack, build_ids)}};
    uint32_t index = hash_map_intern(&writer->total_indexes, &writer->totals, &empty.key, empty);
    tally_add(&writer->totals.items[index].tally, (struct tally){sample->count, sample->weight});
    writer->sample_count += sample->count;
    return 0;
}

static int compare_totals(const void *left, const void *right)
{
    const struct total_key *one = left, *other = right;
    if (one->process != other->process)
        return one->process < other->process ? -1 : 1;
    if (one->event != other->event)
        return one->event < other->event ? -1 : 1;
    return memcmp(one, other, sizeof(*one));
}

struct named_value {
    const char *key;
    struct otlp_value value;
};

/* A key must be there only once, so a tag with the key of an own attribute gets `tag.` before it.
 */
static void list_attributes(struct writer *writer, const struct total_key *key, bool has_link,
                            struct buffer *list)
{
    const struct profile *profile = writer->profile;
    const struct profile_thread *thread = &profile->threads.items[key->thread];
    const struct named_value own[] = {
        {"thread.id", {.number = thread->tid}},
        {"thread.name", {.text = profile_text(profile, thread->name)}},
        {"inlining", {.text = key->is_approximate ? "approximate" : ""}},
    };
    for (size_t i = 0; i < ARRAY_COUNT(own); i++) {
        uint32_t index = otlp_attribute(writer->dictionary, own[i].key, own[i].value);
        if (index)
            buffer_add_varint(list, index);
    }
    for (uint32_t id = key->tags; id; id = profile->tags.items[id].parent) {
        const char *name = profile_text(profile, profile->tags.items[id].key);
        if (has_link && (strcmp(name, "trace_id") == 0 || strcmp(name, "span_id") == 0))
            continue;
        bool is_taken = false;
        for (size_t i = 0; i < ARRAY_COUNT(own); i++)
            is_taken |= strcmp(name, own[i].key) == 0;
        char *free_name = memory_format("%s%s", is_taken ? "tag." : "", name);
        const struct otlp_value value = {.text =
                                             profile_text(profile, profile->tags.items[id].value)};
        buffer_add_varint(list, otlp_attribute(writer->dictionary, free_name, value));
        free(free_name);
    }
}

static void add_sample(struct writer *writer, const struct total *total, struct buffer *out)
{
    const struct profile *profile = writer->profile;
    struct buffer sample = {0}, list = {0};
    uint32_t link = otlp_link(
        writer->dictionary, profile_text(profile, tags_find(profile, total->key.tags, "trace_id")),
        profile_text(profile, tags_find(profile, total->key.tags, "span_id")));
    protobuf_add_number(&sample, SAMPLE_STACK, total->key.stack);
    list_attributes(writer, &total->key, link != 0, &list);
    protobuf_move(&sample, SAMPLE_ATTRIBUTES, &list);
    protobuf_add_number(&sample, SAMPLE_LINK, link);
    uint64_t value = total->tally.weight;
    if (writer->lacks_weights[total->key.event]) {
        writer->owed_count += total->tally.count;
        double count = fmax(0, round(writer->owed_count));
        writer->owed_count -= count;
        value = count < 0x1p63 ? (uint64_t)count : INT64_MAX;
    }
    buffer_add_varint(&list, value);
    protobuf_move(&sample, SAMPLE_VALUES, &list);
    protobuf_move(out, PROFILE_SAMPLES, &sample);
    buffer_free(&sample);
    buffer_free(&list);
}

static void add_value_type(struct writer *writer, unsigned field, uint32_t id, struct buffer *out)
{
    static const char *const units[] = {
        [WEIGHT_COUNT] = "count", [WEIGHT_NANOSECONDS] = "nanoseconds", [WEIGHT_BYTES] = "bytes"};
    const struct profile_event *event = &writer->profile->events.items[id];
    bool is_counted = field == PROFILE_SAMPLE_TYPE && writer->lacks_weights[id];
    struct buffer type = {0};
    protobuf_add_number(
        &type, VALUE_TYPE_TYPE,
        otlp_string(writer->dictionary,
                    is_counted ? "samples" : profile_text(writer->profile, event->name)));
    protobuf_add_number(
        &type, VALUE_TYPE_UNIT,
        otlp_string(writer->dictionary, units[is_counted ? WEIGHT_COUNT : event->unit]));
    protobuf_move(out, field, &type);
    buffer_free(&type);
}

/* Takes the totals of one process and event, from `*next` on. */
static void add_profile(struct writer *writer, size_t *next, struct buffer *out)
{
    const struct selection *selection = writer->report->source.selection;
    const struct total *totals = writer->totals.items;
    struct total_key first = totals[*next].key;
    struct buffer profile = {0};
    add_value_type(writer, PROFILE_SAMPLE_TYPE, first.event, &profile);
    for (; *next < writer->totals.count && totals[*next].key.process == first.process &&
           totals[*next].key.event == first.event;
         ++*next)
        add_sample(writer, &totals[*next], &profile);
    protobuf_add_fixed64(&profile, PROFILE_TIME, selection->start_ns);
    protobuf_add_number(&profile, PROFILE_DURATION, selection->end_ns - selection->start_ns);
    add_value_type(writer, PROFILE_PERIOD_TYPE, first.event, &profile);
    protobuf_add_number(&profile, PROFILE_PERIOD,
                        writer->profile->events.items[first.event].interval);
    protobuf_move(out, SCOPE_PROFILES_PROFILES, &profile);
    buffer_free(&profile);
}

static bool has_label(const struct otlp_options *options, const char *key)
{
    for (size_t i = 0; i < options->label_count; i++) {
        if (strncmp(options->labels[i], key, strlen(key)) == 0 &&
            options->labels[i][strlen(key)] == '=')
            return true;
    }
    return false;
}

static void add_resource(const struct writer *writer, uint32_t id, struct buffer *out)
{
    const struct profile *profile = writer->profile;
    const struct profile_process *process = &profile->processes.items[id];
    const struct pod_name pod = pod_name_split(profile_text(profile, process->pod));
    /* Collectors look a container up by its whole id. */
    char *container_id = container_id_whole(profile, process);
    const struct named_value own[] = {
        {"service.name", {.text = profile_text(profile, process->name)}},
        {"process.pid", {.number = process->pid}},
        {"host.name", {.text = process_host(profile, process)}},
        {"container.id", {.text = container_id}},
        {"k8s.namespace.name", {.text = pod.namespace}},
        {"k8s.pod.name", {.text = pod.pod}},
        {"k8s.container.name", {.text = pod.container}},
    };
    struct buffer resource = {0};
    for (size_t i = 0; i < ARRAY_COUNT(own); i++) {
        if (!has_label(writer->options, own[i].key))
            otlp_add_key_value(&resource, RESOURCE_ATTRIBUTES, own[i].key, own[i].value);
    }
    free(container_id);
    for (size_t i = 0; i < writer->options->label_count; i++) {
        char *key = memory_copy_text(writer->options->labels[i]), *value = key;
        strsep(&value, "=");
        otlp_add_key_value(&resource, RESOURCE_ATTRIBUTES, key, (struct otlp_value){.text = value});
        free(key);
    }
    protobuf_move(out, RESOURCE_PROFILES_RESOURCE, &resource);
    buffer_free(&resource);
}

/* Takes the totals of one process, from `*next` on. */
static void add_process(struct writer *writer, size_t *next, struct buffer *out)
{
    uint32_t process = writer->totals.items[*next].key.process;
    struct buffer resource_profiles = {0}, scope_profiles = {0}, scope = {0};
    otlp_add_text(&scope, SCOPE_NAME, "asprof-sys");
    otlp_add_text(&scope, SCOPE_VERSION, ASPROF_VERSION);
    protobuf_move(&scope_profiles, SCOPE_PROFILES_SCOPE, &scope);
    while (*next < writer->totals.count && writer->totals.items[*next].key.process == process)
        add_profile(writer, next, &scope_profiles);
    add_resource(writer, process, &resource_profiles);
    protobuf_move(&resource_profiles, RESOURCE_PROFILES_SCOPE_PROFILES, &scope_profiles);
    protobuf_move(out, DATA_RESOURCE_PROFILES, &resource_profiles);
    buffer_free(&resource_profiles);
    buffer_free(&scope_profiles);
    buffer_free(&scope);
}

int otlp_encode(const struct report *report, const struct otlp_options *options, struct buffer *out,
                double *sample_count, struct error *error)
{
    const struct report_source *source = &report->source;
    struct writer writer = {
        .report = report,
        .profile = source->profile,
        .options = options,
        .dictionary = otlp_dictionary_new(report),
        .total_indexes = HASH_MAP_OF(struct total_key, uint32_t),
        .lacks_weights = memory_zeroed(source->profile->events.count, sizeof(bool)),
    };
    uint32_t event = report->options->event ? source->event : SELECTION_ALL_EVENTS;
    int result = report_visit_with_suspects(source, event, add_to_total, &writer, error);
    vector_sort(&writer.totals, compare_totals);
    for (size_t next = 0; next < writer.totals.count;)
        add_process(&writer, &next, out);
    struct buffer dictionary = {0};
    otlp_dictionary_encode(writer.dictionary, &dictionary);
    protobuf_move(out, DATA_DICTIONARY, &dictionary);
    *sample_count += writer.sample_count;
    buffer_free(&dictionary);
    otlp_dictionary_free(writer.dictionary);
    vector_free(&writer.totals);
    hash_map_free(&writer.total_indexes);
    free(writer.lacks_weights);
    return result;
}

int otlp_write(const struct report *report, FILE *out, struct error *error)
{
    struct buffer message = {0};
    double sample_count = 0;
    int result = otlp_encode(report, &(struct otlp_options){0}, &message, &sample_count, error);
    if (!result)
        fwrite(message.items, 1, message.count, out);
    buffer_free(&message);
    return result;
}
