/* One block of a recording, to and from its bytes: a header, then two zstd frames.
 *
 * The first frame holds the sections. The second holds the text of new names, and may copy from the
 * text of the segment's earlier blocks. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/formats/recording/recording_format.h"

#define RECORDING_MAGIC "\211ASPROF"

enum {
    /* With its NUL. */
    RECORDING_MAGIC_BYTES = sizeof(RECORDING_MAGIC),
    RECORDING_HEADER_BYTES = 44,
    /* For a block's payload, and for each of its frames once unpacked. */
    RECORDING_BLOCK_LIMIT_BYTES = 256 << 20,
    /* A frame unpacks to at most this many times the payload's size. */
    RECORDING_RATIO_LIMIT = 1024,
    /* How far back in a segment's text a block may reach. */
    RECORDING_HISTORY_BYTES = 256 << 10,
};

struct recording_header {
    uint32_t version;
    /* The recording ended in order with this block. */
    bool last;
    /* Random, and the same in all blocks of a segment. */
    uint64_t segment;
    /* From 0 in each segment. */
    uint32_t sequence;
    /* How much text the segment's earlier blocks hold. */
    uint64_t text_offset;
    uint32_t payload_bytes;
    uint32_t payload_checksum;
};

/* What a block says. A section that is absent is empty. */
struct recording_content {
    struct cursor sections[SECTION_COUNT];
    struct cursor text;
};

/* The zstd contexts and the recent text, for either packing or unpacking. */
struct recording_codec;

struct recording_codec *recording_codec_new(void);
void recording_codec_free(struct recording_codec *codec);

/* Adds a whole block to `out`. Of `header` it uses `last`, `segment` and `sequence`. */
int recording_block_pack(struct recording_codec *codec, struct recording_header header,
                         const struct recording_content *content, struct buffer *out);

/* Returns false unless `bytes` start with an intact header, of any version. */
bool recording_header_parse(struct cursor bytes, struct recording_header *header);
/* Whether `payload` is all there and passes its checksum. */
bool recording_payload_is_intact(const struct recording_header *header, struct cursor payload);
/* What the frames of an intact payload unpack to, as far as they are well formed. */
size_t recording_payload_unpacked_bytes(struct cursor payload);

/* `content` holds until the next call. Text that was copied from a block which `codec` has not seen
 * comes out as NUL bytes. Returns false if the payload is malformed. */
bool recording_block_unpack(struct recording_codec *codec, const struct recording_header *header,
                            struct cursor payload, struct recording_content *content);
