#include "symbolizer/formats/pprof/pprof_reader.h"

#include "symbolizer/base/text.h"
#include "symbolizer/formats/pprof/pprof_events.h"
#include "symbolizer/formats/pprof/pprof_fields.h"
#include "symbolizer/formats/pprof/protobuf_fields.h"
#include "symbolizer/profile/frame_name.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/profile/tags.h"
#include "symbolizer/reading/marker_count.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    FILE_LIMIT_BYTES = 1000 << 20,
    DEPTH_LIMIT = 65536,
    /* Our writer may put a tag, the process and the thread at the root. */
    MOST_LABEL_FRAMES = 3,
    /* A few bytes can name a deep stack or a long label again and again. A step is a frame, or this
     * many bytes of a label. */
    LABEL_BYTES_PER_STEP = 16,
    STEPS_PER_FILE_BYTE = 16,
    LEAST_STEPS = 1 << 24,
};

typedef VECTOR(uint64_t) number_list;

struct reader {
    struct profile *profile;
    struct pprof_tables tables;
    struct pprof_event events[PPROF_MOST_COLUMNS];
    size_t event_count;
    uint64_t samples_read;
    uint64_t broken_count;
    uint64_t negative_count;
    int64_t steps_left;

    /* The sample in hand. Its frames are leaf first. */
    number_list locations, values;
    VECTOR(uint32_t) frames;
    const char *labels[PPROF_TAG];
    uint32_t pid, tid, tags;
};

static bool holds_bytes(uint64_t number)
{
    return number <= PROFILE_STRING_TABLE || number == PROFILE_PERIOD_TYPE;
}

/* The format has no magic number. Text can look like a few fields by chance, but hardly like one of
 * these, whose first bytes are control characters. */
static bool is_telling(const struct protobuf_field *field)
{
    if (field->number == PROFILE_STRING_TABLE)
        return !field->bytes.size;
    return field->bytes.size && !protobuf_read_numbers(field->bytes).is_damaged &&
           (field->number == PROFILE_SAMPLE || field->bytes.start[0] == 0x08);
}

bool pprof_recognises(struct cursor start)
{
    enum { FIELDS_TO_CHECK = 8 };
    bool has_telling = false;
    struct protobuf_field field;
    for (int i = 0; i < FIELDS_TO_CHECK && protobuf_next(&start, &field); i++) {
        if (field.number != PROFILE_COMMENT && field.has_bytes != holds_bytes(field.number))
            return false;
        /* OTLP's first field begins with a message, and a sample type with a number. */
        if (field.number == PROFILE_SAMPLE_TYPE && field.bytes.size && field.bytes.start[0] == 0x0a)
            return false;
        has_telling |= is_telling(&field);
    }
    return has_telling;
}

/* A list may come packed, or as one field for each item. Returns false if it is damaged. */
static bool add_numbers(number_list *list, struct protobuf_field field)
{
    if (!field.has_bytes)
        vector_push(list, field.value);
    while (cursor_left(&field.bytes))
        vector_push(list, cursor_varint(&field.bytes));
    return !field.bytes.failed;
}

/* Returns false if it is damaged. A number is a quantity, such as an object's size, and no tag. */
static bool add_label(struct reader *reader, struct cursor message)
{
    struct protobuf_numbers numbers = protobuf_read_numbers(message);
    const char *key = pprof_text(&reader->tables, numbers.of[LABEL_KEY]);
    const char *value = pprof_text(&reader->tables, numbers.of[LABEL_STR]);
    if (!key || !value || numbers.is_damaged)
        return false;
    reader->steps_left -= (int64_t)((strlen(key) + strlen(value)) / LABEL_BYTES_PER_STEP);
    enum pprof_label label = pprof_label_of(key);
    if (label == PPROF_PID || label == PPROF_TID)
        *(label == PPROF_PID ? &reader->pid : &reader->tid) =
            (uint32_t)(numbers.of[LABEL_NUM] ?: strtoull(value, NULL, 10));
    if (label != PPROF_TAG) {
        reader->labels[label] = value;
        return true;
    }
    if (text_starts_with(key, PPROF_TAG_PREFIX) &&
        pprof_label_of(key + strlen(PPROF_TAG_PREFIX)) != PPROF_TAG)
        key += strlen(PPROF_TAG_PREFIX);
    reader->tags = tags_add(reader->profile, reader->tags, key, value);
    return true;
}

static bool read_fields(struct reader *reader, struct cursor message)
{
    reader->locations.count = reader->values.count = 0;
    reader->pid = reader->tid = reader->tags = 0;
    memset(reader->labels, 0, sizeof(reader->labels));
    bool is_whole = true;
    for (struct protobuf_field field;
         is_whole && reader->steps_left > 0 && protobuf_next(&message, &field);) {
        if (field.number == SAMPLE_LOCATION_ID)
            is_whole = add_numbers(&reader->locations, field);
        else if (field.number == SAMPLE_VALUE)
            is_whole = add_numbers(&reader->values, field);
        else if (field.number == SAMPLE_LABEL)
            is_whole = add_label(reader, field.bytes);
    }
    return is_whole && !message.failed && reader->values.count == reader->tables.sample_types.count;
}

/* Returns false if the file lacks a part of them. */
static bool list_frames(struct reader *reader)
{
    reader->frames.count = 0;
    for (size_t i = 0; i < reader->locations.count; i++) {
        struct pprof_location location =
            pprof_location(&reader->tables, reader->locations.items[i]);
        if (location.count == PPROF_MISSING)
            return false;
        if (reader->frames.count + location.count > DEPTH_LIMIT) {
            vector_push(&reader->frames,
                        profile_add_named_frame(reader->profile, MARKER_TRUNCATED, FRAME_MARKER));
            break;
        }
        for (uint32_t j = 0; j < location.count; j++)
            vector_push(&reader->frames, reader->tables.frames.items[location.first + j]);
    }
    return true;
}

static const char *name_of(const struct profile *profile, uint32_t frame)
{
    return profile_text(profile,
                        profile->functions.items[profile->frames.items[frame].function].name);
}

static bool names_id(const char *name, const char *key, uint32_t id)
{
    char ending[32];
    snprintf(ending, sizeof(ending), "%s=%" PRIu32 "]", key, id);
    return id && text_ends_with(name, ending);
}

/* Whether a frame at the root says only what the sample's labels do. */
static bool repeats_label(const struct reader *reader, const char *name)
{
    const struct profile *profile = reader->profile;
    if (*name != '[')
        return false;
    bool lacks_tag = reader->labels[PPROF_THREAD] && text_starts_with(name, "[no ") &&
                     strcmp(name, FRAME_NAME_NO_STACK) != 0;
    bool repeats =
        lacks_tag || names_id(name, "pid", reader->pid) || names_id(name, "tid", reader->tid);
    for (uint32_t id = reader->tags; id && !repeats; id = profile->tags.items[id].parent) {
        struct buffer frame = {0};
        buffer_format(&frame, "[%s=%s]", profile_text(profile, profile->tags.items[id].key),
                      profile_text(profile, profile->tags.items[id].value));
        repeats = strcmp(name, buffer_text(&frame)) == 0;
        buffer_free(&frame);
    }
    return repeats;
}

static uint32_t add_stack(struct reader *reader)
{
    struct profile *profile = reader->profile;
    uint32_t stack = PROFILE_EMPTY_STACK;
    for (size_t depth = 0; depth < reader->frames.count; depth++) {
        uint32_t frame = reader->frames.items[reader->frames.count - 1 - depth];
        bool is_leaf = depth + 1 == reader->frames.count;
        if (!(depth < MOST_LABEL_FRAMES && repeats_label(reader, name_of(profile, frame))) &&
            !(is_leaf && strcmp(name_of(profile, frame), FRAME_NAME_NO_STACK) == 0))
            stack = profile_add_stack(profile, stack, frame);
    }
    return stack;
}

static uint32_t add_thread(struct reader *reader)
{
    struct profile *profile = reader->profile;
    const char *const *labels = reader->labels;
    struct profile_process named = {.name = profile_add_text(profile, labels[PPROF_PROCESS]),
                                    .host = profile_add_text(profile, labels[PPROF_HOST]),
                                    .container =
                                        profile_add_text(profile, labels[PPROF_CONTAINER])};
    /* After an exec, or on two hosts, one pid has two sets of names. */
    uint64_t identity = 0;
    for (enum pprof_label label = PPROF_PROCESS; label <= PPROF_CONTAINER; label++)
        identity =
            31 * identity + (labels[label] ? hash_bytes(labels[label], strlen(labels[label])) : 0);
    uint32_t id = profile_add_process(profile, reader->pid, identity);
    if (identity) {
        struct profile_process *process = &profile->processes.items[id];
        process->name = named.name;
        process->host = named.host;
        process->container = named.container;
    }
    return profile_add_thread(
        profile, (struct profile_thread){.process = id,
                                         .tid = reader->tid,
                                         .name = profile_add_text(profile, labels[PPROF_THREAD])});
}

/* In our own files, which name their threads, the leaf of some events is a class. */
static uint32_t finish_stack(const struct reader *reader, uint32_t event, uint32_t stack)
{
    struct profile *profile = reader->profile;
    const struct known_event *known =
        known_event_find(profile_text(profile, profile->events.items[event].name));
    if (stack && known->leaf == FRAME_CLASS && reader->labels[PPROF_THREAD]) {
        struct profile_stack leaf = profile->stacks.items[stack];
        struct profile_frame frame = profile->frames.items[leaf.frame];
        struct profile_function function = profile->functions.items[frame.function];
        if (frame.kind == FRAME_UNKNOWN && !function.source_file)
            stack = profile_add_stack(
                profile, leaf.parent,
                profile_add_named_frame(profile, name_of(profile, leaf.frame), FRAME_CLASS));
    }
    const char *inlining = reader->labels[PPROF_INLINING];
    if (stack && inlining && strcmp(inlining, "approximate") == 0)
        stack =
            profile_add_stack(profile, stack, profile_add_named_frame(profile, "", FRAME_SUSPECT));
    return stack;
}

static void read_sample(struct reader *reader, struct cursor message)
{
    if (!reader->event_count || !read_fields(reader, message) || !list_frames(reader)) {
        reader->broken_count++;
        return;
    }
    reader->samples_read++;
    reader->steps_left -= (int64_t)reader->frames.count;
    uint32_t stack = add_stack(reader);
    const char *marker = profile_stack_marker(reader->profile, stack);
    struct profile_sample sample = {.thread = add_thread(reader), .tags = reader->tags};
    for (size_t i = 0; i < reader->event_count; i++) {
        if (!pprof_event_weigh(&reader->events[i], reader->values.items, &sample)) {
            reader->negative_count++;
        } else if (sample.count > 0 || sample.weight) {
            sample.stack = finish_stack(reader, sample.event, stack);
            reader->profile->events.items[sample.event].has_zero_weights |= !sample.weight;
            if (marker)
                marker_count(reader->profile, marker, &sample);
            profile_add_sample(reader->profile, &sample);
        }
    }
}

static void read_samples(struct reader *reader, struct cursor file)
{
    reader->event_count = pprof_events_add(&reader->tables, reader->events);
    for (struct protobuf_field field; reader->steps_left > 0 && protobuf_next(&file, &field);) {
        if (field.number == PROFILE_SAMPLE)
            read_sample(reader, field.bytes);
    }
    uint64_t start_ns = reader->tables.numbers[PROFILE_TIME_NANOS];
    uint64_t duration_ns = reader->tables.numbers[PROFILE_DURATION_NANOS];
    if (start_ns <= INT64_MAX / 2 && duration_ns <= INT64_MAX / 2)
        profile_cover_time(reader->profile, start_ns, start_ns + duration_ns);
}

static int conclude(const struct reader *reader, const char *name, size_t size, struct error *error)
{
    const struct pprof_tables *tables = &reader->tables;
    if (reader->steps_left <= 0)
        return error_set(error, -EFBIG,
                         "%s repeats its stacks or labels beyond the limit of %d frames for each "
                         "of its bytes",
                         name, STEPS_PER_FILE_BYTE);
    if (reader->negative_count)
        profile_warn(reader->profile,
                     "%s: negative values, as in a comparison, are left out (%" PRIu64
                     "); give the two profiles, with --diff",
                     name, reader->negative_count);
    if (tables->numbers[PROFILE_DROP_FRAMES])
        profile_warn(reader->profile, "%s asks for some frames to be hidden; all are shown", name);
    if (tables->whole_size == size && !reader->broken_count && reader->event_count)
        return 0;
    char flaw[64] = "lacks some of its names or stacks";
    if (tables->whole_size < size)
        snprintf(flaw, sizeof(flaw), "is cut short or damaged at offset %zu", tables->whole_size);
    if (!reader->samples_read)
        return error_set(error, -EBADMSG,
                         "%s %s, and no sample in it is whole; write or copy this pprof file again",
                         name, flaw);
    profile_warn(reader->profile,
                 "%s %s; what is whole was read (samples read: %" PRIu64 "; left out: %" PRIu64 ")",
                 name, flaw, reader->samples_read, reader->broken_count);
    return 0;
}

int pprof_read(struct stream *stream, struct profile *profile, struct error *error)
{
    const char *name = stream_name(stream);
    struct cursor file = stream_peek(stream, FILE_LIMIT_BYTES + 1);
    if (file.size > FILE_LIMIT_BYTES)
        return error_set(error, -EFBIG, "%s is beyond the limit of %d MB for a pprof file", name,
                         FILE_LIMIT_BYTES >> 20);
    struct reader reader = {.profile = profile,
                            .steps_left = LEAST_STEPS + STEPS_PER_FILE_BYTE * (int64_t)file.size};
    pprof_tables_read(&reader.tables, file, profile);
    int result;
    if (reader.tables.sample_types.count > PPROF_MOST_COLUMNS) {
        result = error_set(error, -EFBIG, "%s has %zu sample types, and the limit is %d", name,
                           reader.tables.sample_types.count, PPROF_MOST_COLUMNS);
    } else if (reader.tables.has_twins) {
        result = error_set(error, -EBADMSG,
                           "%s uses an id twice, as pprof files do that were joined; give each as "
                           "an input of its own",
                           name);
    } else {
        read_samples(&reader, file);
        result = conclude(&reader, name, file.size, error);
    }
    pprof_tables_free(&reader.tables);
    vector_free(&reader.locations);
    vector_free(&reader.values);
    vector_free(&reader.frames);
    return result;
}
