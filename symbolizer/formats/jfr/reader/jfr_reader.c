#include "symbolizer/formats/jfr/reader/jfr_reader.h"

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/jfr/jfr_format.h"
#include "symbolizer/formats/jfr/reader/events.h"
#include "symbolizer/formats/jfr/reader/old/old_chunk.h"

#include <errno.h>
#include <inttypes.h>

enum { CHUNK_LIMIT_BYTES = 1000 << 20, SEARCH_BYTES = 1 << 16 };

struct reader {
    struct stream *stream;
    struct profile *profile;
    struct jfr_progress progress;
    /* The first flaw is told in full, and the others are counted. */
    uint64_t flaw_count;
    const char *first_flaw;
    uint64_t first_flaw_offset;
    /* What the headers promise and the file lacks; what it has but that made no sense. */
    uint64_t missing_bytes;
    uint64_t unreadable_bytes;
};

bool jfr_recognises(struct cursor start)
{
    const uint8_t *magic = cursor_bytes(&start, sizeof(JFR_MAGIC));
    return magic && memcmp(magic, JFR_MAGIC, sizeof(JFR_MAGIC)) == 0;
}

/* `offset` counts from the stream's position. */
static void note_flaw(struct reader *reader, const char *flaw, uint64_t offset)
{
    if (reader->flaw_count++)
        return;
    reader->first_flaw = flaw;
    reader->first_flaw_offset = stream_offset(reader->stream) + offset;
}

static bool is_supported(const struct jfr_header *header)
{
    return header->major == 1 || header->major == 2 || jfr_header_is_old(header);
}

/* At each flush, the JDK writes the chunk's header again as a constant: a pool of one entry, with
 * the key 1, which is an array of that many bytes. */
static const uint8_t before_header_copy[] = {1, 1, JFR_HEADER_BYTES};

/* `current` is the header of the chunk that `bytes` are in, or NULL if it was lost. */
static bool starts_chunk(struct cursor bytes, size_t offset, const struct jfr_header *current)
{
    struct jfr_header header;
    const uint8_t *start = bytes.start + offset;
    if (!jfr_header_parse(cursor_over(start, bytes.size - offset), &header) ||
        !is_supported(&header))
        return false;
    size_t before = sizeof(before_header_copy);
    return offset < before || memcmp(start - before, before_header_copy, before) != 0 ||
           (current && current->start_ns != header.start_ns);
}

/* Where in `bytes`, from `offset` on, another chunk starts; `bytes.size` if none does. */
static size_t find_next_chunk(struct cursor bytes, size_t offset, const struct jfr_header *current)
{
    for (; offset < bytes.size; offset++) {
        const uint8_t *magic =
            memmem(bytes.start + offset, bytes.size - offset, JFR_MAGIC, sizeof(JFR_MAGIC));
        if (!magic)
            break;
        offset = (size_t)(magic - bytes.start);
        if (starts_chunk(bytes, offset, current))
            return offset;
    }
    return bytes.size;
}

/* Returns how many bytes it passed. */
static uint64_t skip_to_next_chunk(struct stream *stream)
{
    uint64_t skipped = 0;
    for (size_t first = 1;; first = sizeof(before_header_copy)) {
        struct cursor bytes = stream_peek(stream, SEARCH_BYTES);
        size_t offset = find_next_chunk(bytes, first, NULL);
        if (offset < bytes.size || bytes.size < SEARCH_BYTES)
            return skipped + stream_skip(stream, offset);
        skipped += stream_skip(stream, bytes.size - JFR_HEADER_BYTES - sizeof(before_header_copy));
    }
}

static bool gives_size(const struct jfr_header *header)
{
    return header->size > JFR_HEADER_BYTES && header->size < CHUNK_LIMIT_BYTES;
}

/* The header's size is believed if the file ends there, or another chunk starts. A chunk that was
 * cut or never finished reaches up to the next one. */
static struct cursor peek_chunk(struct stream *stream, const struct jfr_header *header)
{
    bool has_size = header->is_finished && gives_size(header);
    size_t size = has_size ? header->size : CHUNK_LIMIT_BYTES;
    struct cursor bytes = stream_peek(stream, size + JFR_HEADER_BYTES);
    if (bytes.size > size + JFR_HEADER_BYTES)
        bytes.size = size + JFR_HEADER_BYTES;
    struct cursor behind = bytes;
    cursor_seek(&behind, size);
    if (!has_size || behind.failed || (cursor_left(&behind) && !jfr_recognises(behind)))
        bytes.size = find_next_chunk(bytes, 1, header);
    return cursor_over(bytes.start, bytes.size < size ? bytes.size : size);
}

/* A 0.9 chunk ends with its metadata, which starts with its size. Until the chunk is finished, the
 * metadata's offset is 0. */
static struct jfr_header measure_old_chunk(struct stream *stream, const struct jfr_header *parsed)
{
    uint64_t offset = parsed->size < CHUNK_LIMIT_BYTES ? parsed->size : CHUNK_LIMIT_BYTES;
    struct cursor bytes = stream_peek(stream, offset + 4);
    cursor_seek(&bytes, offset);
    return (struct jfr_header){.minor = parsed->minor,
                               .size = offset ? offset + (cursor_big_endian(&bytes, 4) ?: 4) : 0,
                               .last_checkpoint_offset = offset,
                               .metadata_offset = offset,
                               .is_finished = offset != 0};
}

static int read_chunk(struct reader *reader, const struct jfr_header *header, struct error *error)
{
    struct cursor bytes = peek_chunk(reader->stream, header);
    if (bytes.size == CHUNK_LIMIT_BYTES)
        return error_set(error, -EFBIG,
                         "%s: the JFR chunk at offset %" PRIu64 " is beyond the limit of %d MB; "
                         "record with smaller chunks",
                         stream_name(reader->stream), stream_offset(reader->stream),
                         CHUNK_LIMIT_BYTES >> 20);
    struct buffer rewritten = {0};
    struct jfr_chunk *chunk = jfr_header_is_old(header)
                                  ? jfr_old_chunk_open(header, bytes, &rewritten)
                                  : jfr_chunk_open(header, bytes);
    if (chunk)
        jfr_events_read(chunk, reader->profile, &reader->progress);
    bool is_short = gives_size(header) && bytes.size < header->size;
    /* A file made from stacks without times starts in 1970. A cut one ends with its last sample. */
    if (chunk && chunk->header.start_ns > NS_PER_SECOND)
        profile_cover_time(reader->profile, chunk->header.start_ns,
                           chunk->header.start_ns + (is_short ? 0 : chunk->header.duration_ns));
    reader->missing_bytes += is_short ? header->size - bytes.size : 0;
    reader->unreadable_bytes += chunk ? chunk->unreadable_bytes : bytes.size;

    if (!header->is_finished || !header->last_checkpoint_offset)
        note_flaw(reader, "has a JFR chunk that was never finished", 0);
    else if (bytes.size != header->size)
        note_flaw(reader, "is cut short", bytes.size);
    else if (!chunk)
        note_flaw(reader, "has a JFR chunk with damaged metadata", 0);
    else if (chunk->damage_offset)
        note_flaw(reader, "is damaged", chunk->damage_offset);
    jfr_chunk_free(chunk);
    buffer_free(&rewritten);
    stream_skip(reader->stream, bytes.size);
    return 0;
}

static void pass_over_other_bytes(struct reader *reader, struct cursor bytes)
{
    size_t compared = bytes.size < sizeof(JFR_MAGIC) ? bytes.size : sizeof(JFR_MAGIC);
    if (bytes.size < JFR_HEADER_BYTES && memcmp(bytes.start, JFR_MAGIC, compared) == 0)
        note_flaw(reader, "is cut short", bytes.size);
    else
        note_flaw(reader, "is damaged or extended", 0);
    reader->unreadable_bytes += skip_to_next_chunk(reader->stream);
}

static void tell_what_the_jvm_dropped(const struct reader *reader)
{
    const char *name = stream_name(reader->stream);
    const struct jfr_progress *progress = &reader->progress;
    if (progress->dropped_bytes)
        profile_warn(reader->profile,
                     "%s: the JVM dropped %" PRIu64 " bytes of events; give Flight Recorder more "
                     "memory, or enable fewer events",
                     name, progress->dropped_bytes);
    if (progress->exceptions_made <= progress->exceptions_kept)
        return;
    char *note = memory_format("%s: the JVM made about %" PRIu64 " exceptions, and kept %" PRIu64
                               "; to have all, record with jdk.JavaExceptionThrow#throttle=off",
                               name, progress->exceptions_made, progress->exceptions_kept);
    profile_add_property(reader->profile, "note", note);
    free(note);
}

static void add_losses(struct buffer *message, const struct reader *reader, uint64_t events_read)
{
    const struct {
        const char *what;
        uint64_t amount;
    } losses[] = {
        {"bytes missing", reader->missing_bytes},
        {"bytes passed over", reader->unreadable_bytes},
        {"events without their stack or thread, left out", reader->progress.events_left_out},
    };
    buffer_format(message, "events read: %" PRIu64, events_read);
    for (size_t i = 0; i < ARRAY_COUNT(losses); i++) {
        if (losses[i].amount)
            buffer_format(message, "; %s: %" PRIu64, losses[i].what, losses[i].amount);
    }
}

static int conclude(const struct reader *reader, uint64_t events_read, struct error *error)
{
    tell_what_the_jvm_dropped(reader);
    if (!reader->flaw_count)
        return 0;
    struct buffer message = {0};
    buffer_format(&message, "%s %s at offset %" PRIu64, stream_name(reader->stream),
                  reader->first_flaw, reader->first_flaw_offset);
    if (reader->flaw_count > 1)
        buffer_format(&message, " (%" PRIu64 " flaws in all)", reader->flaw_count);
    buffer_add_text(&message, events_read ? "; what is whole was read ("
                                          : ", and no sample in it is whole (");
    add_losses(&message, reader, events_read);
    int result = 0;
    if (events_read)
        profile_warn(reader->profile, "%s)", buffer_text(&message));
    else
        result = error_set(error, -EBADMSG, "%s); end the recording, then copy it again",
                           buffer_text(&message));
    buffer_free(&message);
    return result;
}

static int check_version(struct stream *stream, struct error *error)
{
    struct jfr_header header;
    if (!jfr_header_parse(stream_peek(stream, JFR_HEADER_BYTES), &header) || is_supported(&header))
        return 0;
    return error_set(error, -ENOTSUP,
                     "%s is a JFR file of format %u.%u, and only 0.9, 1.0 and 2.x can be read",
                     stream_name(stream), header.major, header.minor);
}

int jfr_read(struct stream *stream, struct profile *profile, struct error *error)
{
    struct reader reader = {.stream = stream, .profile = profile};
    reader.progress.process = PROFILE_NO_PROCESS;
    uint64_t samples_before = sample_log_count(profile->samples);
    int result = check_version(stream, error);
    for (struct cursor bytes; !result && (bytes = stream_peek(stream, JFR_HEADER_BYTES)).size;) {
        struct jfr_header header;
        if (!jfr_header_parse(bytes, &header) || !is_supported(&header)) {
            pass_over_other_bytes(&reader, bytes);
            continue;
        }
        if (jfr_header_is_old(&header))
            header = measure_old_chunk(stream, &header);
        result = read_chunk(&reader, &header, error);
    }
    jfr_native_blocks_move(&reader.progress.blocks, profile);
    /* Last, so that stalls are the default event only of a file that has no other. */
    jfr_pauses_move(&reader.progress.pauses, profile);
    hash_map_free(&reader.progress.joints.by_parts);
    jfr_nested_calls_free(&reader.progress.calls);
    if (result)
        return result;
    return conclude(&reader, sample_log_count(profile->samples) - samples_before, error);
}
