#include "symbolizer/formats/recording/recording_block.h"

#include "symbolizer/base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>

enum {
    FLAG_LAST = 1,
    /* A section of this size pays for an entropy table of its own. */
    OWN_TABLE_BYTES = 256,
    /* Less text does not pay for indexing the history. */
    HISTORY_WORTH_BYTES = 256,
    /* Indexing takes far longer than compressing a little text, so that gets only the newest. */
    HISTORY_PER_TEXT_BYTE = 16,
};

/* About level 9, in a tenth of its memory. The next better strategy saves 3 % of a recording's
 * names, and takes ten times as long to index the history. */
static const struct {
    ZSTD_cParameter name;
    int value;
} packing[] = {
    {ZSTD_c_strategy, ZSTD_lazy2}, {ZSTD_c_windowLog, 19}, {ZSTD_c_hashLog, 17},
    {ZSTD_c_chainLog, 17},         {ZSTD_c_searchLog, 5},  {ZSTD_c_minMatch, 4},
};

struct recording_codec {
    ZSTD_CCtx *packer;
    ZSTD_DCtx *unpacker;
    /* The end of the segment's text, of which there is `text_offset` in all. */
    struct buffer history;
    uint64_t text_offset;
    struct buffer sections;
    struct buffer text;
};

struct recording_codec *recording_codec_new(void)
{
    return memory_zeroed(1, sizeof(struct recording_codec));
}

void recording_codec_free(struct recording_codec *codec)
{
    if (!codec)
        return;
    ZSTD_freeCCtx(codec->packer);
    ZSTD_freeDCtx(codec->unpacker);
    buffer_free(&codec->history);
    buffer_free(&codec->sections);
    buffer_free(&codec->text);
    free(codec);
}

static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

/* NULL stands for `size` bytes that were lost. */
static void remember_text(struct recording_codec *codec, const uint8_t *text, uint64_t size)
{
    struct buffer *history = &codec->history;
    size_t kept = size < RECORDING_HISTORY_BYTES ? size : RECORDING_HISTORY_BYTES;
    codec->text_offset += size;
    if (!kept)
        return;
    if (history->count + kept > RECORDING_HISTORY_BYTES) {
        size_t staying = RECORDING_HISTORY_BYTES - kept;
        memmove(history->items, history->items + history->count - staying, staying);
        history->count = staying;
    }
    if (text)
        buffer_add(history, text + size - kept, kept);
    else
        memset(buffer_extend(history, kept), 0, kept);
}

static int pack_part(ZSTD_CCtx *packer, const void *bytes, size_t size, ZSTD_EndDirective then,
                     struct buffer *out)
{
    ZSTD_inBuffer from = {bytes, size, 0};
    size_t unwritten = 0;
    do {
        size_t room = ZSTD_compressBound(size) + unwritten;
        ZSTD_outBuffer to = {buffer_extend(out, room), room, 0};
        unwritten = ZSTD_compressStream2(packer, &to, &from, then);
        out->count -= room - to.pos;
        if (ZSTD_isError(unwritten))
            return -ENOMEM;
    } while (from.pos < size || (then != ZSTD_e_continue && unwritten));
    return 0;
}

static int start_frame(ZSTD_CCtx *packer, size_t size)
{
    if (size > RECORDING_BLOCK_LIMIT_BYTES)
        return -EFBIG;
    ZSTD_CCtx_reset(packer, ZSTD_reset_session_and_parameters);
    for (size_t i = 0; i < ARRAY_COUNT(packing); i++)
        ZSTD_CCtx_setParameter(packer, packing[i].name, packing[i].value);
    ZSTD_CCtx_setPledgedSrcSize(packer, size);
    return 0;
}

/* The frame starts with a list of each section's tag and size. Their bytes follow. */
static int pack_sections(struct recording_codec *codec, const struct cursor *sections, size_t *size,
                         struct buffer *out)
{
    struct buffer *list = &codec->sections;
    size_t present = 0;
    for (size_t tag = 0; tag < SECTION_COUNT; tag++)
        present += sections[tag].size != 0;
    list->count = 0;
    buffer_add_varint(list, present);
    for (size_t tag = 0; tag < SECTION_COUNT; tag++) {
        if (!sections[tag].size)
            continue;
        buffer_add_varint(list, tag);
        buffer_add_varint(list, sections[tag].size);
        *size += sections[tag].size;
    }
    *size += list->count;

    int result = start_frame(codec->packer, *size);
    if (!result)
        result = pack_part(codec->packer, list->items, list->count, ZSTD_e_continue, out);
    for (size_t tag = 0; tag < SECTION_COUNT && !result; tag++) {
        struct cursor section = sections[tag];
        bool own_table = section.size >= OWN_TABLE_BYTES;
        result = pack_part(codec->packer, section.start, section.size,
                           own_table ? ZSTD_e_flush : ZSTD_e_continue, out);
    }
    return result ? result : pack_part(codec->packer, NULL, 0, ZSTD_e_end, out);
}

static int pack_text(struct recording_codec *codec, struct cursor text, struct buffer *out)
{
    int result = start_frame(codec->packer, text.size);
    if (result)
        return result;
    const struct buffer *history = &codec->history;
    size_t used = MIN(history->count, text.size * HISTORY_PER_TEXT_BYTE);
    if (used && text.size >= HISTORY_WORTH_BYTES)
        ZSTD_CCtx_refPrefix(codec->packer, history->items + history->count - used, used);
    return pack_part(codec->packer, text.start, text.size, ZSTD_e_end, out);
}

static void add_header(const struct recording_header *header, struct buffer *out)
{
    size_t start = out->count;
    buffer_add(out, RECORDING_MAGIC, RECORDING_MAGIC_BYTES);
    buffer_add_little_endian(out, RECORDING_VERSION, 2);
    buffer_add_little_endian(out, header->last ? FLAG_LAST : 0, 2);
    buffer_add_little_endian(out, header->sequence, 4);
    buffer_add_little_endian(out, header->segment, 8);
    buffer_add_little_endian(out, header->text_offset, 8);
    buffer_add_little_endian(out, header->payload_bytes, 4);
    buffer_add_little_endian(out, header->payload_checksum, 4);
    buffer_add_little_endian(out, checksum(out->items + start, out->count - start), 4);
}

int recording_block_pack(struct recording_codec *codec, struct recording_header header,
                         const struct recording_content *content, struct buffer *out)
{
    if (!codec->packer)
        codec->packer = ZSTD_createCCtx();
    struct buffer payload = {0};
    size_t unpacked = 0;
    int result =
        codec->packer ? pack_sections(codec, content->sections, &unpacked, &payload) : -ENOMEM;
    if (!result)
        result = pack_text(codec, content->text, &payload);
    if (!result && payload.count > RECORDING_BLOCK_LIMIT_BYTES)
        result = -EFBIG;
    if (!result) {
        /* What packs too well is padded, so that readers can refuse decompression bombs. */
        while (payload.count * RECORDING_RATIO_LIMIT < unpacked + content->text.size)
            buffer_add_u8(&payload, 0);
        header.text_offset = codec->text_offset;
        header.payload_bytes = (uint32_t)payload.count;
        header.payload_checksum = checksum(payload.items, payload.count);
        add_header(&header, out);
        buffer_add(out, payload.items, payload.count);
    }
    /* A block that failed is a lost block to the reader, with its text. */
    remember_text(codec, result ? NULL : content->text.start, content->text.size);
    buffer_free(&payload);
    return result;
}

bool recording_header_parse(struct cursor bytes, struct recording_header *header)
{
    const uint8_t *start = cursor_bytes(&bytes, RECORDING_MAGIC_BYTES);
    header->version = (uint32_t)cursor_little_endian(&bytes, 2);
    header->last = cursor_little_endian(&bytes, 2) & FLAG_LAST;
    header->sequence = (uint32_t)cursor_little_endian(&bytes, 4);
    header->segment = cursor_little_endian(&bytes, 8);
    header->text_offset = cursor_little_endian(&bytes, 8);
    header->payload_bytes = (uint32_t)cursor_little_endian(&bytes, 4);
    header->payload_checksum = (uint32_t)cursor_little_endian(&bytes, 4);
    uint64_t stored = cursor_little_endian(&bytes, 4);
    return start && !bytes.failed && memcmp(start, RECORDING_MAGIC, RECORDING_MAGIC_BYTES) == 0 &&
           stored == checksum(start, RECORDING_HEADER_BYTES - 4);
}

bool recording_payload_is_intact(const struct recording_header *header, struct cursor payload)
{
    const uint8_t *bytes = cursor_bytes(&payload, header->payload_bytes);
    return bytes && checksum(bytes, header->payload_bytes) == header->payload_checksum;
}

struct frame {
    const uint8_t *bytes;
    size_t packed_bytes;
    size_t unpacked_bytes;
};

/* Returns false if the next zstd frame is malformed, or beyond the limits. */
static bool take_frame(struct cursor *payload, struct frame *frame)
{
    frame->bytes = payload->start + payload->offset;
    frame->packed_bytes = ZSTD_findFrameCompressedSize(frame->bytes, cursor_left(payload));
    if (ZSTD_isError(frame->packed_bytes) || !cursor_bytes(payload, frame->packed_bytes))
        return false;
    frame->unpacked_bytes = ZSTD_getFrameContentSize(frame->bytes, frame->packed_bytes);
    return frame->unpacked_bytes <= RECORDING_BLOCK_LIMIT_BYTES &&
           frame->unpacked_bytes <= payload->size * RECORDING_RATIO_LIMIT;
}

size_t recording_payload_unpacked_bytes(struct cursor payload)
{
    struct frame sections, text;
    if (!take_frame(&payload, &sections))
        return 0;
    return sections.unpacked_bytes + (take_frame(&payload, &text) ? text.unpacked_bytes : 0);
}

static bool unpack_frame(ZSTD_DCtx *unpacker, struct cursor *payload, const struct buffer *history,
                         struct buffer *out)
{
    struct frame frame;
    if (!take_frame(payload, &frame))
        return false;
    ZSTD_DCtx_reset(unpacker, ZSTD_reset_session_and_parameters);
    if (history)
        ZSTD_DCtx_refPrefix(unpacker, history->items, history->count);
    out->count = 0;
    size_t size = frame.unpacked_bytes;
    return ZSTD_decompressDCtx(unpacker, buffer_extend(out, size), size, frame.bytes,
                               frame.packed_bytes) == size;
}

static bool split_sections(const struct buffer *frame, struct cursor *sections)
{
    struct cursor list = cursor_over(frame->items, frame->count);
    uint64_t present = cursor_varint(&list);
    struct cursor bytes = list;
    for (uint64_t i = 0; i < present && !bytes.failed; i++) {
        cursor_varint(&bytes);
        cursor_varint(&bytes);
    }
    for (uint64_t i = 0; i < present && !bytes.failed; i++) {
        uint64_t tag = cursor_varint(&list);
        struct cursor section = cursor_slice(&bytes, cursor_varint(&list));
        if (tag < SECTION_COUNT)
            sections[tag] = section;
    }
    return !bytes.failed;
}

bool recording_block_unpack(struct recording_codec *codec, const struct recording_header *header,
                            struct cursor payload, struct recording_content *content)
{
    if (!codec->unpacker)
        codec->unpacker = ZSTD_createDCtx();
    if (!codec->unpacker)
        memory_run_out();
    if (header->text_offset < codec->text_offset)
        return false;
    remember_text(codec, NULL, header->text_offset - codec->text_offset);
    if (!unpack_frame(codec->unpacker, &payload, NULL, &codec->sections) ||
        !unpack_frame(codec->unpacker, &payload, &codec->history, &codec->text))
        return false;
    remember_text(codec, codec->text.items, codec->text.count);
    *content =
        (struct recording_content){.text = cursor_over(codec->text.items, codec->text.count)};
    return split_sections(&codec->sections, content->sections);
}
