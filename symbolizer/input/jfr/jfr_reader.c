#include "symbolizer/input/jfr/jfr_reader.h"

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/units.h"
#include "symbolizer/input/jfr/events.h"
#include "symbolizer/profile/jfr_format.h"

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
    return header->major == 1 || header->major == 2;
}

/* Where in `bytes`, past the first, another chunk starts; `bytes.size` if none does. */
static size_t find_next_chunk(struct cursor bytes)
{
    for (size_t offset = 1; offset < bytes.size; offset++) {
        const uint8_t *magic =
            memmem(bytes.start + offset, bytes.size - offset, JFR_MAGIC, sizeof(JFR_MAGIC));
        if (!magic)
            break;
        offset = (size_t)(magic - bytes.start);
        struct jfr_header header;
        if (jfr_header_parse(cursor_over(magic, bytes.size - offset), &header) &&
            is_supported(&header))
            return offset;
    }
    return bytes.size;
}

static void skip_to_next_chunk(struct stream *stream)
{
    for (;;) {
        struct cursor bytes = stream_peek(stream, SEARCH_BYTES);
        size_t offset = find_next_chunk(bytes);
        if (offset < bytes.size || bytes.size < SEARCH_BYTES) {
            stream_skip(stream, offset);
            return;
        }
        stream_skip(stream, bytes.size - JFR_HEADER_BYTES);
    }
}

/* The header's size is believed if the file ends there, or another chunk starts. A chunk that was
 * cut or never finished reaches up to the next one. */
static struct cursor peek_chunk(struct stream *stream, const struct jfr_header *header)
{
    bool has_size = header->size > JFR_HEADER_BYTES && header->size < CHUNK_LIMIT_BYTES;
    size_t size = has_size ? header->size : CHUNK_LIMIT_BYTES;
    struct cursor bytes = stream_peek(stream, size + JFR_HEADER_BYTES);
    if (bytes.size > size + JFR_HEADER_BYTES)
        bytes.size = size + JFR_HEADER_BYTES;
    struct cursor behind = bytes;
    cursor_seek(&behind, size);
    if (!has_size || behind.failed || (cursor_left(&behind) && !jfr_recognises(behind)))
        bytes.size = find_next_chunk(bytes);
    return cursor_over(bytes.start, bytes.size < size ? bytes.size : size);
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
    struct jfr_chunk *chunk = jfr_chunk_open(header, bytes);
    if (chunk)
        jfr_events_read(chunk, reader->profile, &reader->progress);
    /* A file made from stacks without times starts in 1970. */
    if (chunk && header->start_ns > NS_PER_SECOND)
        profile_cover_time(reader->profile, header->start_ns,
                           header->start_ns + header->duration_ns);

    if (!header->is_finished || !header->last_checkpoint_offset)
        note_flaw(reader, "has a JFR chunk that was never finished", 0);
    else if (bytes.size != header->size)
        note_flaw(reader, "is cut short", bytes.size);
    else if (!chunk)
        note_flaw(reader, "has a JFR chunk with damaged metadata", 0);
    else if (chunk->damage_offset)
        note_flaw(reader, "is damaged", chunk->damage_offset);
    jfr_chunk_free(chunk);
    stream_skip(reader->stream, bytes.size);
    return 0;
}

static int conclude(const struct reader *reader, bool has_samples, struct error *error)
{
    const char *name = stream_name(reader->stream);
    if (reader->progress.dropped_bytes)
        profile_warn(reader->profile,
                     "%s: the JVM dropped %" PRIu64 " bytes of events; give Flight Recorder more "
                     "memory, or enable fewer events",
                     name, reader->progress.dropped_bytes);
    if (!reader->flaw_count)
        return 0;
    struct buffer message = {0};
    buffer_format(&message, "%s %s at offset %" PRIu64, name, reader->first_flaw,
                  reader->first_flaw_offset);
    if (reader->flaw_count > 1)
        buffer_format(&message, " (%" PRIu64 " flaws in all)", reader->flaw_count);
    int result = 0;
    if (!has_samples)
        result =
            error_set(error, -EBADMSG,
                      "%s, and no sample in it is whole; end the recording, then copy it again",
                      buffer_text(&message));
    else if (reader->progress.events_left_out)
        profile_warn(
            reader->profile,
            "%s; what is whole was read (events without their stack or thread, left out: %" PRIu64
            ")",
            buffer_text(&message), reader->progress.events_left_out);
    else
        profile_warn(reader->profile, "%s; what is whole was read", buffer_text(&message));
    buffer_free(&message);
    return result;
}

static int check_version(struct stream *stream, struct error *error)
{
    struct jfr_header header;
    if (!jfr_header_parse(stream_peek(stream, JFR_HEADER_BYTES), &header) || is_supported(&header))
        return 0;
    return error_set(error, -ENOTSUP, "%s is a JFR file of format %u.%u, %s", stream_name(stream),
                     header.major, header.minor,
                     header.major ? "and only 1.0 and 2.x can be read"
                                  : "from Oracle JDK 7 or 8, which only Mission Control reads; "
                                    "record with OpenJDK 8u262 or later");
}

int jfr_read(struct stream *stream, struct profile *profile, struct error *error)
{
    struct reader reader = {.stream = stream, .profile = profile};
    reader.progress.process = PROFILE_NO_PROCESS;
    uint64_t samples_before = sample_log_count(profile->samples);
    int result = check_version(stream, error);
    while (!result) {
        struct jfr_header header;
        struct cursor bytes = stream_peek(stream, JFR_HEADER_BYTES);
        if (!bytes.size)
            return conclude(&reader, sample_log_count(profile->samples) > samples_before, error);
        if (jfr_header_parse(bytes, &header) && is_supported(&header)) {
            result = read_chunk(&reader, &header, error);
        } else {
            bool is_cut = bytes.size < JFR_HEADER_BYTES;
            note_flaw(&reader, is_cut ? "is cut short" : "is damaged", is_cut ? bytes.size : 0);
            skip_to_next_chunk(stream);
        }
    }
    return result;
}
