#include "symbolizer/formats/recording/recording_writer.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/recording/recording_block.h"
#include "symbolizer/formats/recording/recording_stacks.h"

#include <sys/random.h>
#include <unistd.h>

/* Taken, but not compressed yet. */
struct pending_block {
    bool last;
    struct buffer sections[SECTION_COUNT];
    struct buffer text;
};

struct recording_writer {
    uint64_t segment;
    uint32_t sequence;
    struct recording_codec *codec;
    struct stack_encoder *stacks;
    VECTOR(struct pending_block) pending;
    int failure;

    /* What has been taken of the profile. */
    VECTOR(struct profile_process) processes;
    VECTOR(uint64_t) counter_values;
    size_t thread_count;
    size_t tag_count;
    size_t property_count;
    size_t warning_count;
};

/* One take. */
struct encoding {
    struct recording_writer *writer;
    const struct profile *profile;
    struct buffer *sections;
    /* The row under construction. */
    struct buffer row;
    uint64_t previous_time_us;
    bool has_tagged_sample;
};

struct recording_writer *recording_writer_new(void)
{
    struct recording_writer *writer = memory_zeroed(1, sizeof(*writer));
    if (getrandom(&writer->segment, sizeof(writer->segment), GRND_NONBLOCK) < 0)
        writer->segment = clock_unix_ns() ^ (uint64_t)getpid() << 40;
    writer->codec = recording_codec_new();
    writer->stacks = stack_encoder_new();
    return writer;
}

static void drop_pending(struct recording_writer *writer)
{
    for (size_t i = 0; i < writer->pending.count; i++) {
        for (size_t tag = 0; tag < SECTION_COUNT; tag++)
            buffer_free(&writer->pending.items[i].sections[tag]);
        buffer_free(&writer->pending.items[i].text);
    }
    vector_free(&writer->pending);
}

void recording_writer_free(struct recording_writer *writer)
{
    if (!writer)
        return;
    drop_pending(writer);
    recording_codec_free(writer->codec);
    stack_encoder_free(writer->stacks);
    vector_free(&writer->processes);
    vector_free(&writer->counter_values);
    free(writer);
}

static void row_number(struct encoding *encoding, uint64_t value)
{
    buffer_add_varint(&encoding->row, value);
}

static void row_text(struct encoding *encoding, uint32_t id)
{
    buffer_add_text(&encoding->row, profile_text(encoding->profile, id));
    buffer_add_u8(&encoding->row, 0);
}

/* A row starts with its size, so that a later release can add fields behind these. */
static void row_end(struct encoding *encoding, enum recording_section section)
{
    buffer_add_varint(&encoding->sections[section], encoding->row.count);
    buffer_add(&encoding->sections[section], encoding->row.items, encoding->row.count);
    encoding->row.count = 0;
}

/* These are in every block, so that its samples make sense whichever other block is lost. */
static void take_head_and_events(struct encoding *encoding)
{
    const struct profile *profile = encoding->profile;
    row_number(encoding, profile->start_ns / NS_PER_US);
    row_number(encoding, profile->end_ns / NS_PER_US - profile->start_ns / NS_PER_US);
    row_end(encoding, SECTION_HEAD);
    for (size_t id = 0; id < profile->events.count; id++) {
        row_text(encoding, profile->events.items[id].name);
        row_number(encoding, profile->events.items[id].unit);
        row_number(encoding, profile->events.items[id].interval);
        row_end(encoding, SECTION_EVENTS);
    }
}

static void take_process(struct encoding *encoding, size_t id, bool is_new)
{
    const struct profile_process *process = &encoding->profile->processes.items[id];
    struct profile_process *taken = &encoding->writer->processes.items[id];
    const uint32_t *texts[] = RECORDING_PROCESS_TEXTS(process);
    const uint32_t *taken_texts[] = RECORDING_PROCESS_TEXTS(taken);
    bool changed = is_new;
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        changed |= *texts[i] != *taken_texts[i];
    if (!changed)
        return;
    *taken = *process;
    row_number(encoding, id);
    row_number(encoding, process->pid);
    row_number(encoding, process->identity);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        row_text(encoding, *texts[i]);
    row_end(encoding, SECTION_PROCESSES);
}

static void take_processes_and_threads(struct encoding *encoding)
{
    struct recording_writer *writer = encoding->writer;
    const struct profile *profile = encoding->profile;
    size_t known = writer->processes.count;
    vector_extend(&writer->processes, profile->processes.count);
    for (size_t id = 0; id < profile->processes.count; id++)
        take_process(encoding, id, id >= known);
    for (; writer->thread_count < profile->threads.count; writer->thread_count++) {
        const struct profile_thread *thread = &profile->threads.items[writer->thread_count];
        row_number(encoding, writer->thread_count);
        row_number(encoding, thread->process);
        row_number(encoding, thread->tid);
        row_number(encoding, thread->is_java);
        row_number(encoding, thread->java_id);
        row_text(encoding, thread->name);
        row_end(encoding, SECTION_THREADS);
    }
}

static void take_tags(struct encoding *encoding)
{
    const struct profile *profile = encoding->profile;
    for (size_t id = encoding->writer->tag_count ?: 1; id < profile->tags.count; id++) {
        row_number(encoding, id);
        row_number(encoding, profile->tags.items[id].parent);
        row_text(encoding, profile->tags.items[id].key);
        row_text(encoding, profile->tags.items[id].value);
        row_end(encoding, SECTION_TAGS);
    }
    encoding->writer->tag_count = profile->tags.count;
}

static void take_counters(struct encoding *encoding)
{
    struct recording_writer *writer = encoding->writer;
    const struct profile *profile = encoding->profile;
    vector_extend(&writer->counter_values, profile->counters.count);
    for (size_t id = 0; id < profile->counters.count; id++) {
        const struct profile_counter *counter = &profile->counters.items[id];
        uint64_t *taken = &writer->counter_values.items[id];
        if (counter->value == *taken)
            continue;
        row_number(encoding, counter->process == PROFILE_NO_PROCESS ? 0 : counter->process + 1);
        row_text(encoding, counter->name);
        row_number(encoding, counter->value - *taken);
        row_end(encoding, SECTION_COUNTERS);
        *taken = counter->value;
    }
}

static void take_properties_and_warnings(struct encoding *encoding)
{
    struct recording_writer *writer = encoding->writer;
    const struct profile *profile = encoding->profile;
    for (; writer->property_count < profile->properties.count; writer->property_count++) {
        row_text(encoding, profile->properties.items[writer->property_count].name);
        row_text(encoding, profile->properties.items[writer->property_count].value);
        row_end(encoding, SECTION_PROPERTIES);
    }
    for (; writer->warning_count < profile->warnings.count; writer->warning_count++) {
        row_text(encoding, profile->warnings.items[writer->warning_count]);
        row_end(encoding, SECTION_WARNINGS);
    }
}

static void add_count(struct buffer *column, double count)
{
    if (count >= 0 && count <= UINT32_MAX && count == (uint32_t)count) {
        buffer_add_varint(column, (uint64_t)count << 1);
        return;
    }
    buffer_add_varint(column, RECORDING_FRACTIONAL_COUNT);
    buffer_add(column, &count, sizeof(count));
}

static int take_sample(void *context, const struct profile_sample *sample)
{
    struct encoding *encoding = context;
    struct buffer *sections = encoding->sections;
    uint64_t time_us = sample->time_ns / NS_PER_US;
    buffer_add_zigzag(&sections[SECTION_SAMPLE_TIME],
                      (int64_t)(time_us - encoding->previous_time_us));
    encoding->previous_time_us = time_us;
    buffer_add_varint(&sections[SECTION_SAMPLE_STACK],
                      stack_encoder_refer(encoding->writer->stacks, sample->stack));
    buffer_add_varint(&sections[SECTION_SAMPLE_THREAD], sample->thread);
    buffer_add_varint(&sections[SECTION_SAMPLE_EVENT], sample->event);
    buffer_add_varint(&sections[SECTION_SAMPLE_STATE], sample->state);
    add_count(&sections[SECTION_SAMPLE_COUNT], sample->count);
    buffer_add_varint(&sections[SECTION_SAMPLE_WEIGHT], sample->weight);
    buffer_add_varint(&sections[SECTION_SAMPLE_OBSERVED], sample->observed);
    buffer_add_varint(&sections[SECTION_SAMPLE_SPAN], sample->span_ns / NS_PER_US);
    buffer_add_varint(&sections[SECTION_SAMPLE_TAGS], sample->tags);
    encoding->has_tagged_sample |= sample->tags != 0;
    return 0;
}

void recording_writer_take(struct recording_writer *writer, struct profile *profile, bool last)
{
    struct pending_block block = {.last = last};
    struct encoding encoding = {.writer = writer, .profile = profile, .sections = block.sections};
    take_head_and_events(&encoding);
    take_processes_and_threads(&encoding);
    take_tags(&encoding);
    take_counters(&encoding);
    take_properties_and_warnings(&encoding);
    stack_encoder_take(writer->stacks, profile, block.sections, &block.text);
    int result = sample_log_visit(profile->samples, take_sample, &encoding);
    if (result)
        writer->failure = result;
    if (!encoding.has_tagged_sample)
        buffer_free(&block.sections[SECTION_SAMPLE_TAGS]);
    sample_log_clear(profile->samples);
    buffer_free(&encoding.row);
    vector_push(&writer->pending, block);
}

int recording_writer_compress(struct recording_writer *writer, struct buffer *out)
{
    int failure = writer->failure;
    for (size_t i = 0; i < writer->pending.count; i++) {
        const struct pending_block *block = &writer->pending.items[i];
        struct recording_header header = {
            .last = block->last, .segment = writer->segment, .sequence = writer->sequence++};
        struct recording_content content = {.text =
                                                cursor_over(block->text.items, block->text.count)};
        for (size_t tag = 0; tag < SECTION_COUNT; tag++)
            content.sections[tag] =
                cursor_over(block->sections[tag].items, block->sections[tag].count);
        int result = recording_block_pack(writer->codec, header, &content, out);
        if (result)
            failure = result;
    }
    drop_pending(writer);
    writer->failure = 0;
    return failure;
}
