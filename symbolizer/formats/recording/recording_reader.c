/* Finds the intact blocks of a file, and tells the user about the rest. */
#include "symbolizer/formats/recording/recording_reader.h"

#include "symbolizer/formats/recording/segment_reader.h"

#include <errno.h>
#include <inttypes.h>

enum {
    DAMAGE_WARNING_LIMIT = 10,
    /* Headers that promise large payloads, one inside the other, would take quadratic time. */
    WASTED_LIMIT_BYTES = 1 << 30,
};

struct file_reader {
    struct stream *stream;
    struct profile *profile;
    struct segment_reader *segment;
    /* Of the latest block that was read. */
    struct recording_header previous;
    uint64_t block_count;
    /* Where that block ended. */
    uint64_t good_offset;
    uint64_t damage_count;
    uint64_t wasted_bytes;
};

static const uint8_t *find_magic(const uint8_t *bytes, size_t size)
{
    return memmem(bytes, size, RECORDING_MAGIC, RECORDING_MAGIC_BYTES);
}

/* The first block may be the damaged one. */
bool recording_recognises(struct cursor start)
{
    return find_magic(start.start, start.size);
}

static void skip_to_next_magic(struct stream *stream)
{
    stream_skip(stream, 1);
    for (;;) {
        struct cursor ahead = stream_peek(stream, RECORDING_MAGIC_BYTES);
        const uint8_t *magic = find_magic(ahead.start, ahead.size);
        if (magic || ahead.size < RECORDING_MAGIC_BYTES) {
            stream_skip(stream, magic ? (size_t)(magic - ahead.start) : ahead.size);
            return;
        }
        stream_skip(stream, ahead.size - RECORDING_MAGIC_BYTES + 1);
    }
}

static void warn_of_gap(struct file_reader *reader, uint64_t offset)
{
    if (++reader->damage_count > DAMAGE_WARNING_LIMIT)
        return;
    const char *name = stream_name(reader->stream);
    if (offset == reader->good_offset)
        profile_warn(reader->profile,
                     "%s lacks blocks at offset %" PRIu64 "; their samples are missing, and names "
                     "from them show as [incomplete: damaged recording]",
                     name, offset);
    else
        profile_warn(reader->profile,
                     "%s is damaged at offset %" PRIu64 "; the samples in %" PRIu64 " bytes are "
                     "missing, and names from them show as [incomplete: damaged recording]",
                     name, reader->good_offset, offset - reader->good_offset);
}

static void read_block(struct file_reader *reader, const struct recording_header *header,
                       struct cursor payload)
{
    bool continues = reader->segment && header->segment == reader->previous.segment &&
                     header->sequence > reader->previous.sequence;
    if (!continues) {
        segment_reader_free(reader->segment);
        reader->segment = segment_reader_new(reader->profile);
    }
    if (!segment_reader_read(reader->segment, header, payload)) {
        segment_reader_free(reader->segment);
        reader->segment = NULL;
        return;
    }
    uint64_t offset = stream_offset(reader->stream);
    uint32_t expected = continues ? reader->previous.sequence + 1 : 0;
    if (offset != reader->good_offset || header->sequence != expected)
        warn_of_gap(reader, offset);
    reader->previous = *header;
    reader->block_count++;
    reader->good_offset = offset + RECORDING_HEADER_BYTES + header->payload_bytes;
}

/* Passes one block, or bytes that are none. */
static int read_next(struct file_reader *reader, struct error *error)
{
    struct stream *stream = reader->stream;
    struct recording_header header;
    bool has_header = recording_header_parse(stream_peek(stream, RECORDING_HEADER_BYTES), &header);
    if (has_header && header.version > RECORDING_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "%s has recording format %u, and this asprof-sys reads formats up to %d; "
                         "open it with a newer asprof-sys",
                         stream_name(stream), header.version, RECORDING_VERSION);
    if (has_header && header.payload_bytes <= RECORDING_BLOCK_LIMIT_BYTES) {
        struct cursor block = stream_peek(stream, RECORDING_HEADER_BYTES + header.payload_bytes);
        cursor_bytes(&block, RECORDING_HEADER_BYTES);
        struct cursor payload = cursor_slice(&block, header.payload_bytes);
        bool is_intact = recording_payload_is_intact(&header, payload);
        /* The bytes of a damaged one are searched again. */
        size_t work_bytes = is_intact ? recording_payload_unpacked_bytes(payload) : payload.size;
        int result = stream_count_block(stream, work_bytes, error);
        if (result)
            return result;
        if (is_intact) {
            read_block(reader, &header, payload);
            stream_skip(stream, block.offset);
            return 0;
        }
        reader->wasted_bytes += payload.size;
    }
    if (reader->wasted_bytes > WASTED_LIMIT_BYTES)
        return error_set(error, -EFBIG,
                         "%s has more than 1 GiB of damaged blocks before offset %" PRIu64
                         "; use another copy",
                         stream_name(stream), stream_offset(stream));
    skip_to_next_magic(stream);
    return 0;
}

static int finish(struct file_reader *reader, struct error *error)
{
    const char *name = stream_name(reader->stream);
    uint64_t end = stream_offset(reader->stream);
    if (!reader->block_count)
        return error_set(error, -EBADMSG,
                         "%s is a recording that is cut or damaged from offset 0, with no whole "
                         "block; if it is being written, try again in a second",
                         name);
    if (reader->damage_count > DAMAGE_WARNING_LIMIT)
        profile_warn(reader->profile, "%s is damaged in %" PRIu64 " more places", name,
                     reader->damage_count - DAMAGE_WARNING_LIMIT);
    if (end != reader->good_offset)
        profile_warn(reader->profile,
                     "%s is cut or damaged at offset %" PRIu64 "; all before it was read, and the "
                     "last %" PRIu64 " bytes were left out",
                     name, reader->good_offset, end - reader->good_offset);
    else if (!reader->previous.last && !reader->profile->allows_open_end)
        profile_warn(reader->profile,
                     "%s stops at offset %" PRIu64 " without its end: it is still being written, "
                     "was cut, or the collector was killed; all before that was read",
                     name, end);
    return 0;
}

/* The kubelet names a container only after its start, so its first programs may have ended without
 * a pod. They get that of the others. Only processes from `first` on are looked at. */
static void share_pods(struct profile *profile, size_t first)
{
    struct hash_map pods = HASH_MAP_OF(uint32_t, uint32_t);
    for (size_t i = first; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (process->container && process->pod)
            *(uint32_t *)hash_map_put(&pods, &process->container, NULL) = process->pod;
    }
    for (size_t i = first; pods.count && i < profile->processes.count; i++) {
        struct profile_process *process = &profile->processes.items[i];
        const uint32_t *pod = hash_map_find(&pods, &process->container);
        if (pod && !process->pod)
            process->pod = *pod;
    }
    hash_map_free(&pods);
}

int recording_read(struct stream *stream, struct profile *profile, struct error *error)
{
    struct file_reader reader = {.stream = stream, .profile = profile};
    size_t first_process = profile->processes.count;
    int result = 0;
    while (!result && stream_peek(stream, 1).size)
        result = read_next(&reader, error);
    segment_reader_free(reader.segment);
    share_pods(profile, first_process);
    return result ? result : finish(&reader, error);
}
