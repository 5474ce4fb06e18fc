#include "symbolizer/formats/recording/segment_reader.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/recording/stack_decoder.h"
#include "symbolizer/profile/tags.h"

/* Far above any real count, and low enough that no sum becomes infinite. */
#define COUNT_LIMIT 0x1p64

struct segment_reader {
    struct profile *profile;
    struct recording_codec *codec;
    struct stack_decoder *stacks;
    /* From the segment's numbers to the profile's ids. */
    VECTOR(uint32_t) events;
    struct hash_map processes;
    struct hash_map threads;
    struct hash_map tags;
};

struct segment_reader *segment_reader_new(struct profile *profile)
{
    struct segment_reader *reader = memory_zeroed(1, sizeof(*reader));
    reader->profile = profile;
    reader->codec = recording_codec_new();
    reader->stacks = stack_decoder_new(profile);
    reader->processes = HASH_MAP_OF(uint64_t, uint32_t);
    reader->threads = HASH_MAP_OF(uint64_t, uint32_t);
    reader->tags = HASH_MAP_OF(uint64_t, uint32_t);
    return reader;
}

void segment_reader_free(struct segment_reader *reader)
{
    if (!reader)
        return;
    recording_codec_free(reader->codec);
    stack_decoder_free(reader->stacks);
    vector_free(&reader->events);
    hash_map_free(&reader->processes);
    hash_map_free(&reader->threads);
    hash_map_free(&reader->tags);
    free(reader);
}

static const char *row_text(struct cursor *row)
{
    const char *text = cursor_text(row);
    return text ? text : "";
}

/* The one process that stands for all whose rows were lost. */
static uint32_t lost_process(struct profile *profile)
{
    uint32_t id = profile_add_process(profile, 0, UINT64_MAX);
    profile->processes.items[id].name = profile_add_text(profile, DAMAGE_MARKER);
    return id;
}

static uint32_t find_process(struct segment_reader *reader, uint64_t number)
{
    const uint32_t *id = hash_map_find(&reader->processes, &number);
    return id ? *id : lost_process(reader->profile);
}

static uint32_t find_thread(struct segment_reader *reader, uint64_t number)
{
    const uint32_t *id = hash_map_find(&reader->threads, &number);
    if (id)
        return *id;
    struct profile_thread lost = {.process = lost_process(reader->profile)};
    lost.name = profile_add_text(reader->profile, DAMAGE_MARKER);
    return profile_add_thread(reader->profile, lost);
}

static uint32_t find_tags(struct segment_reader *reader, uint64_t number)
{
    if (!number)
        return TAGS_NONE;
    const uint32_t *id = hash_map_find(&reader->tags, &number);
    return id ? *id : tags_add(reader->profile, TAGS_NONE, "tags", DAMAGE_MARKER);
}

static void read_head(struct segment_reader *reader, struct cursor *row)
{
    uint64_t start_ns = cursor_varint(row) * NS_PER_US;
    profile_cover_time(reader->profile, start_ns, start_ns + cursor_varint(row) * NS_PER_US);
}

static void read_event(struct segment_reader *reader, struct cursor *row)
{
    const char *name = row_text(row);
    uint64_t unit = cursor_varint(row);
    uint64_t interval = cursor_varint(row);
    vector_push(&reader->events,
                profile_add_event(reader->profile, name, unit <= WEIGHT_BYTES ? unit : WEIGHT_COUNT,
                                  interval));
}

static void read_process(struct segment_reader *reader, struct cursor *row)
{
    struct profile *profile = reader->profile;
    uint64_t number = cursor_varint(row);
    uint32_t pid = (uint32_t)cursor_varint(row);
    uint32_t id = profile_add_process(profile, pid, cursor_varint(row));
    bool is_first_row;
    *(uint32_t *)hash_map_put(&reader->processes, &number, &is_first_row) = id;
    struct profile_process *process = &profile->processes.items[id];
    uint32_t *texts[] = RECORDING_PROCESS_TEXTS(process);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        /* Earlier releases end the row here. */
        if ((texts[i] == &process->pod || texts[i] == &process->build_ids) && !cursor_left(row))
            break;
        /* What a segment does not know yet, an earlier one may have said. */
        uint32_t text = profile_add_text(profile, row_text(row));
        if (text || !is_first_row)
            *texts[i] = text;
        /* With a mode, no reason means that there is none any longer. */
        if (text && texts[i] == &process->java_mode)
            process->java_reason = 0;
    }
}

static void read_thread(struct segment_reader *reader, struct cursor *row)
{
    uint64_t number = cursor_varint(row);
    struct profile_thread thread = {.process = find_process(reader, cursor_varint(row))};
    thread.tid = (uint32_t)cursor_varint(row);
    thread.is_java = cursor_varint(row) & 1;
    thread.java_id = cursor_varint(row);
    thread.name = profile_add_text(reader->profile, row_text(row));
    *(uint32_t *)hash_map_put(&reader->threads, &number, NULL) =
        profile_add_thread(reader->profile, thread);
}

static void read_tag(struct segment_reader *reader, struct cursor *row)
{
    uint64_t number = cursor_varint(row);
    uint32_t parent = find_tags(reader, cursor_varint(row));
    const char *key = row_text(row);
    uint32_t tags = tags_add(reader->profile, parent, key, row_text(row));
    *(uint32_t *)hash_map_put(&reader->tags, &number, NULL) = tags;
}

static void read_counter(struct segment_reader *reader, struct cursor *row)
{
    uint64_t code = cursor_varint(row);
    uint32_t process = code ? find_process(reader, code - 1) : PROFILE_NO_PROCESS;
    const char *name = row_text(row);
    profile_count(reader->profile, process, name, cursor_varint(row));
}

static void read_property(struct segment_reader *reader, struct cursor *row)
{
    const char *name = row_text(row);
    profile_add_property(reader->profile, name, row_text(row));
}

static void read_warning(struct segment_reader *reader, struct cursor *row)
{
    profile_warn(reader->profile, "%s", row_text(row));
}

static void (*const row_readers[])(struct segment_reader *, struct cursor *) = {
    [SECTION_HEAD] = read_head,         [SECTION_EVENTS] = read_event,
    [SECTION_PROCESSES] = read_process, [SECTION_THREADS] = read_thread,
    [SECTION_COUNTERS] = read_counter,  [SECTION_PROPERTIES] = read_property,
    [SECTION_WARNINGS] = read_warning,  [SECTION_TAGS] = read_tag,
};

static void read_rows(struct segment_reader *reader, struct cursor *sections)
{
    reader->events.count = 0;
    for (size_t tag = 0; tag < ARRAY_COUNT(row_readers); tag++) {
        struct cursor *rows = &sections[tag];
        while (row_readers[tag] && cursor_left(rows)) {
            struct cursor row = cursor_slice(rows, cursor_varint(rows));
            row_readers[tag](reader, &row);
            if (row.failed)
                cursor_fail(rows);
        }
    }
}

static double get_count(struct cursor *column)
{
    uint64_t code = cursor_varint(column);
    if (code != RECORDING_FRACTIONAL_COUNT)
        return (double)(code >> 1);
    uint64_t bits = cursor_little_endian(column, sizeof(bits));
    double count;
    memcpy(&count, &bits, sizeof(count));
    if (!(count >= 0 && count < COUNT_LIMIT))
        cursor_fail(column);
    return count;
}

static bool any_failed(const struct cursor *sections, size_t first_tag)
{
    bool failed = false;
    for (size_t tag = first_tag; tag < SECTION_COUNT; tag++)
        failed |= sections[tag].failed;
    return failed;
}

static bool read_samples(struct segment_reader *reader, struct cursor *sections)
{
    struct profile *profile = reader->profile;
    uint64_t time_us = 0;
    while (cursor_left(&sections[SECTION_SAMPLE_TIME])) {
        time_us += (uint64_t)cursor_zigzag(&sections[SECTION_SAMPLE_TIME]);
        struct decoded_stack stack =
            stack_decoder_next(reader->stacks, &sections[SECTION_SAMPLE_STACK]);
        uint64_t event = cursor_varint(&sections[SECTION_SAMPLE_EVENT]);
        uint64_t state = cursor_varint(&sections[SECTION_SAMPLE_STATE]);
        struct profile_sample sample = {
            .time_ns = time_us * NS_PER_US,
            .stack = stack.id,
            .thread = find_thread(reader, cursor_varint(&sections[SECTION_SAMPLE_THREAD])),
            .state = state < THREAD_STATE_COUNT ? state : THREAD_STATE_UNKNOWN,
            .count = get_count(&sections[SECTION_SAMPLE_COUNT]),
            .weight = cursor_varint(&sections[SECTION_SAMPLE_WEIGHT]),
            .observed = cursor_varint(&sections[SECTION_SAMPLE_OBSERVED]),
            .span_ns = cursor_varint(&sections[SECTION_SAMPLE_SPAN]) * NS_PER_US,
        };
        if (sections[SECTION_SAMPLE_TAGS].size)
            sample.tags = find_tags(reader, cursor_varint(&sections[SECTION_SAMPLE_TAGS]));
        if (any_failed(sections, SECTION_SAMPLE_TIME) || event >= reader->events.count)
            return false;
        sample.event = reader->events.items[event];
        profile_add_sample(profile, &sample);
        if (stack.damaged)
            profile_count(profile, profile->threads.items[sample.thread].process,
                          COUNTER_INCOMPLETE_PREFIX DAMAGE_CAUSE, (uint64_t)sample.count);
    }
    return true;
}

bool segment_reader_read(struct segment_reader *reader, const struct recording_header *header,
                         struct cursor payload)
{
    struct recording_content content;
    if (!recording_block_unpack(reader->codec, header, payload, &content))
        return false;
    read_rows(reader, content.sections);
    stack_decoder_read(reader->stacks, &content);
    return !content.text.failed && !any_failed(content.sections, 0) &&
           read_samples(reader, content.sections);
}
