#include "symbolizer/formats/jfr/reader/old/old_chunk.h"

#include "symbolizer/base/units.h"
#include "symbolizer/formats/jfr/jfr_format.h"
#include "symbolizer/formats/jfr/reader/old/old_types.h"
#include "symbolizer/formats/jfr/reader/old/old_values.h"
#include "symbolizer/formats/jfr/writer/encoding.h"

#include <inttypes.h>
#include <stdio.h>

/* The record that tells how many bytes of events the JVM dropped. No metadata describes it. */
enum { LOSS_ID = 2 };

struct rewriter {
    struct jfr_old_metadata metadata;
    struct jfr_old_values values;
    /* Where checkpoints start, descending: reading resumes there after damage. */
    VECTOR(size_t) landmarks;
    struct buffer record;
    struct buffer *out;
    size_t damage_offset;
    size_t unreadable_bytes;
};

/* From the record's type to its end. It has failed unless the record ends by `limit`. */
static struct cursor record_at(struct cursor chunk, uint64_t offset, uint64_t limit)
{
    cursor_seek(&chunk, offset);
    uint64_t size = cursor_big_endian(&chunk, 4);
    if (chunk.failed || offset < JFR_OLD_HEADER_BYTES || size < 8 || offset + size > limit)
        cursor_fail(&chunk);
    else
        chunk.size = offset + size;
    return chunk;
}

static void note_damage(struct rewriter *rewriter, size_t offset)
{
    if (!rewriter->damage_offset || offset < rewriter->damage_offset)
        rewriter->damage_offset = offset;
}

/* Each checkpoint has the offset of the one before it. */
static void add_constants(struct rewriter *rewriter, size_t limit)
{
    for (uint64_t offset = rewriter->metadata.last_checkpoint_offset; offset;) {
        struct cursor record = record_at(rewriter->values.chunk, offset, limit);
        if (cursor_big_endian(&record, 4) != JFR_CHECKPOINT_ID) {
            note_damage(rewriter, limit);
            break;
        }
        vector_push(&rewriter->landmarks, offset);
        limit = offset;
        uint64_t ticks = cursor_big_endian(&record, 8);
        offset = cursor_big_endian(&record, 8);
        jfr_old_values_index(&rewriter->values, &record, ticks);
        if (record.failed)
            note_damage(rewriter, limit);
    }
    /* It has no time, duration, checkpoint before it, or flags. */
    buffer_add(&rewriter->record, (uint8_t[]){JFR_CHECKPOINT_ID, 0, 0, 0, 0}, 5);
    jfr_old_values_add_pools(&rewriter->values, &rewriter->record);
    jfr_move_record(rewriter->out, &rewriter->record);
}

/* The new ticks are nanoseconds since the chunk's start, and negative before it. */
static uint64_t new_ticks(const struct jfr_old_metadata *metadata, uint64_t ticks)
{
    __int128_t since = (int64_t)(ticks - metadata->start_ticks);
    return (uint64_t)(since * NS_PER_SECOND / metadata->ticks_per_second);
}

static void add_event(struct rewriter *rewriter, uint32_t id, const struct jfr_old_event *event,
                      struct cursor *fields)
{
    static const struct jfr_old_field thread = {.form = JFR_OLD_U4, .pool = JFR_OLD_THREADS};
    static const struct jfr_old_field stack = {.form = JFR_OLD_U8, .pool = JFR_OLD_STACKS};
    struct buffer *record = &rewriter->record;
    uint64_t end = cursor_big_endian(fields, 8);
    uint64_t start = event->has_start ? cursor_big_endian(fields, 8) : end;
    uint64_t start_ns = new_ticks(&rewriter->metadata, start);
    jfr_add_varint(record, jfr_old_type_id(JFR_OLD_EVENT_TYPES, id));
    jfr_add_varint(record, start_ns);
    jfr_add_varint(record, new_ticks(&rewriter->metadata, end) - start_ns);
    if (event->has_thread)
        jfr_old_copy_field(&rewriter->values, fields, &thread, end, record);
    if (event->has_stack)
        jfr_old_copy_field(&rewriter->values, fields, &stack, end, record);
    jfr_old_copy_structure(&rewriter->values, fields, event->structure, end, record);
    if (!fields->failed)
        jfr_move_record(rewriter->out, record);
    record->count = 0;
}

static void add_setting(struct rewriter *rewriter, uint64_t event_id, const char *name, uint64_t ns)
{
    if (!ns || ns > INT64_MAX)
        return;
    char value[32];
    bool is_round = ns % NS_PER_MS == 0;
    snprintf(value, sizeof(value), "%" PRIu64 " %s", is_round ? (uint64_t)(ns / NS_PER_MS) : ns,
             is_round ? "ms" : "ns");
    jfr_add_varint(&rewriter->record, JFR_OLD_SETTING_TYPE);
    jfr_add_varint(&rewriter->record, jfr_old_type_id(JFR_OLD_EVENT_TYPES, event_id));
    jfr_add_string(&rewriter->record, name);
    jfr_add_string(&rewriter->record, value);
    jfr_move_record(rewriter->out, &rewriter->record);
}

/* One event has all the settings of a type. Those that do not apply are negative or 0. */
static void add_settings(struct rewriter *rewriter, size_t structure, struct cursor fields)
{
    const struct jfr_old_values *values = &rewriter->values;
    cursor_bytes(&fields, 8);
    uint64_t id = jfr_old_find_number(values, fields, structure, "id");
    uint64_t period_ms = jfr_old_find_number(values, fields, structure, "period");
    add_setting(rewriter, id, "period", period_ms <= UINT32_MAX ? period_ms * NS_PER_MS : 0);
    add_setting(rewriter, id, "threshold",
                jfr_old_find_number(values, fields, structure, "threshold"));
}

static void add_loss(struct rewriter *rewriter, struct cursor *fields)
{
    /* Its time and thread. */
    cursor_bytes(fields, 8 + 4);
    jfr_add_varint(&rewriter->record, JFR_OLD_LOSS_TYPE);
    jfr_add_varint(&rewriter->record, cursor_big_endian(fields, 4));
    jfr_move_record(rewriter->out, &rewriter->record);
}

/* Returns false if it is damaged. */
static bool add_record(struct rewriter *rewriter, struct cursor fields)
{
    uint32_t id = (uint32_t)cursor_big_endian(&fields, 4);
    const struct jfr_old_event *event = hash_map_find(&rewriter->metadata.events, &id);
    if (id == LOSS_ID)
        add_loss(rewriter, &fields);
    else if (!event)
        return id <= JFR_CHECKPOINT_ID;
    else if (strcmp(event->path, "recordings/recording_setting") == 0)
        add_settings(rewriter, event->structure, fields);
    else if (jfr_old_event_name(event))
        add_event(rewriter, id, event, &fields);
    return !fields.failed;
}

static void add_records(struct rewriter *rewriter, size_t offset, size_t limit)
{
    while (offset < limit) {
        struct cursor record = record_at(rewriter->values.chunk, offset, limit);
        size_t end = record.failed ? limit : record.size;
        if (record.failed || !add_record(rewriter, record)) {
            note_damage(rewriter, offset);
            rewriter->unreadable_bytes += end - offset;
        }
        offset = end;
    }
}

static struct jfr_chunk *rewrite(struct rewriter *rewriter, size_t metadata_offset)
{
    const struct jfr_old_metadata *old = &rewriter->metadata;
    struct jfr_metadata *types = jfr_old_types_new(old);
    if (!types)
        return NULL;
    memset(buffer_extend(rewriter->out, JFR_HEADER_BYTES), 0, JFR_HEADER_BYTES);
    add_constants(rewriter, metadata_offset);
    size_t offset = JFR_OLD_HEADER_BYTES;
    for (size_t i = rewriter->landmarks.count; i-- > 0; offset = rewriter->landmarks.items[i])
        add_records(rewriter, offset, rewriter->landmarks.items[i]);
    add_records(rewriter, offset, metadata_offset);
    if (rewriter->out->count > UINT32_MAX) {
        jfr_metadata_free(types);
        return NULL;
    }

    uint64_t duration_ms = old->end_ms > old->start_ms ? old->end_ms - old->start_ms : 0;
    const struct jfr_header header = {
        .size = rewriter->out->count,
        .start_ns = old->start_ms * NS_PER_MS & INT64_MAX,
        .duration_ns = duration_ms * NS_PER_MS % JFR_SPAN_LIMIT_NS,
        .ticks_per_second = NS_PER_SECOND,
        .is_finished = true,
    };
    struct jfr_chunk *chunk =
        jfr_chunk_open_as(&header, cursor_over(rewriter->out->items, header.size), types);
    chunk->damage_offset = rewriter->damage_offset ?: chunk->damage_offset ? metadata_offset : 0;
    chunk->unreadable_bytes = rewriter->unreadable_bytes;
    return chunk;
}

struct jfr_chunk *jfr_old_chunk_open(const struct jfr_header *header, struct cursor bytes,
                                     struct buffer *rewritten)
{
    struct rewriter rewriter = {.values = {.metadata = &rewriter.metadata, .chunk = bytes},
                                .out = rewritten};
    bool has_metadata = jfr_old_metadata_parse(
        record_at(bytes, header->metadata_offset, bytes.size), &rewriter.metadata);
    struct jfr_chunk *chunk = has_metadata ? rewrite(&rewriter, header->metadata_offset) : NULL;
    jfr_old_metadata_free(&rewriter.metadata);
    vector_free(&rewriter.values.constants);
    vector_free(&rewriter.landmarks);
    buffer_free(&rewriter.record);
    return chunk;
}
