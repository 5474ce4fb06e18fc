/* One chunk in memory: its header, its records and where its constants are. */
#pragma once

#include "symbolizer/base/units.h"
#include "symbolizer/formats/jfr/reader/metadata.h"

/* A century: no sum of a time and a span overflows. */
#define JFR_SPAN_LIMIT_NS (NS_PER_SECOND * 3600 * 24 * 365 * 100)

struct jfr_header {
    unsigned major;
    unsigned minor;
    /* With the header. These three are not final until the chunk is finished. */
    uint64_t size;
    uint64_t last_checkpoint_offset;
    uint64_t metadata_offset;
    /* Unix time. */
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t start_ticks;
    uint64_t ticks_per_second;
    bool is_finished;
};

/* Returns false if the bytes are too few, or have no magic. Format 0.9 has only the version, and
 * the metadata's offset in the place of `size`. */
bool jfr_header_parse(struct cursor bytes, struct jfr_header *header);

struct jfr_constant {
    /* Of its value, in the chunk. */
    uint32_t offset;
    /* For whoever resolves it: what it was taken for, or 0, and with what result. */
    uint32_t resolved_as;
    uint32_t result;
};

struct jfr_chunk {
    struct jfr_header header;
    /* Fewer than the header says, if the chunk is cut. */
    struct cursor bytes;
    struct jfr_metadata *metadata;
    /* Where the first record that made no sense starts, or 0. */
    size_t damage_offset;
    /* Those that belong to no record. */
    size_t unreadable_bytes;

    /* Private. By type. */
    struct jfr_pool *pools;
    /* Where the header leads to a checkpoint, descending: reading resumes there after damage. */
    VECTOR(size_t) landmarks;
};

/* `bytes` start with the header, are below 4 GB, and must outlive the chunk. Returns NULL if they
 * hold no whole metadata. */
struct jfr_chunk *jfr_chunk_open(const struct jfr_header *header, struct cursor bytes);
/* For bytes without a metadata record. The chunk takes over `metadata`. */
struct jfr_chunk *jfr_chunk_open_as(const struct jfr_header *header, struct cursor bytes,
                                    struct jfr_metadata *metadata);
void jfr_chunk_free(struct jfr_chunk *chunk);

/* Whether its end may be missing. */
static inline bool jfr_chunk_is_cut(const struct jfr_chunk *chunk)
{
    return !chunk->header.is_finished || chunk->bytes.size != chunk->header.size;
}

/* Whether constants may be missing. Up to JDK 13 only the metadata follows the last of them. */
static inline bool jfr_chunk_may_lack_constants(const struct jfr_chunk *chunk)
{
    const struct jfr_header *header = &chunk->header;
    bool has_last =
        header->is_finished && header->last_checkpoint_offset < header->metadata_offset &&
        header->metadata_offset <= chunk->bytes.size && chunk->bytes.size <= header->size;
    if (chunk->damage_offset)
        return !has_last || chunk->damage_offset < header->metadata_offset;
    return !has_last && jfr_chunk_is_cut(chunk);
}

/* All zeros is before the first record. */
struct jfr_position {
    size_t landmarks_passed;
    size_t bytes_passed_over;
    /* The current record: where it starts, its type, and the chunk's bytes from its first field to
     * its end. */
    size_t offset;
    uint64_t type_id;
    struct cursor fields;
};

/* Goes on to the next event, and returns its type; NULL at the end. */
const struct jfr_type *jfr_chunk_next_event(struct jfr_chunk *chunk, struct jfr_position *position);
void jfr_chunk_note_damage(struct jfr_chunk *chunk, size_t offset);

/* NULL if there is none with that key. */
struct jfr_constant *jfr_chunk_constant(const struct jfr_chunk *chunk, const struct jfr_type *type,
                                        uint64_t key);
/* Starts to load what that needs. */
void jfr_chunk_prefetch_constant(const struct jfr_chunk *chunk, const struct jfr_type *type,
                                 uint64_t key);
/* The chunk's bytes from `offset` on. */
struct cursor jfr_chunk_at(const struct jfr_chunk *chunk, uint64_t offset);

uint64_t jfr_chunk_span_ns(const struct jfr_chunk *chunk, uint64_t ticks);
uint64_t jfr_chunk_time_ns(const struct jfr_chunk *chunk, uint64_t ticks);
