/* Checksums and zstd would stop nearly every random change. So the mutator unpacks a recording,
 * changes or drops one block, and packs it again: each finding is a file for `asprof-sys info`. */
#include "tests/fuzz/fuzz.h"

#include "symbolizer/formats/recording/recording_block.h"
#include "symbolizer/formats/recording/recording_reader.h"

#include <stdlib.h>

enum { GROWTH_BYTES = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_reader(recording_read, bytes, size);
}

static bool next_block(struct cursor *file, struct recording_header *header, struct cursor *payload)
{
    if (!recording_header_parse(cursor_slice(file, RECORDING_HEADER_BYTES), header))
        return false;
    *payload = cursor_slice(file, header->payload_bytes);
    return !payload->failed;
}

static void mutate_part(struct recording_content *content, unsigned *seed, struct buffer *changed)
{
    unsigned tag = (unsigned)rand_r(seed) % (SECTION_COUNT + 1);
    struct cursor *part = tag < SECTION_COUNT ? &content->sections[tag] : &content->text;
    buffer_add(changed, part->start, part->size);
    buffer_extend(changed, GROWTH_BYTES);
    *part =
        cursor_over(changed->items, LLVMFuzzerMutate(changed->items, part->size, changed->count));
}

static void repack(struct cursor file, unsigned *seed, struct buffer *out)
{
    struct recording_header header;
    struct cursor payload;
    int count = 0;
    for (struct cursor counted = file; next_block(&counted, &header, &payload);)
        count++;
    int chosen = count ? rand_r(seed) % count : 0;
    bool drops = rand_r(seed) % 16 == 0;

    struct recording_codec *unpacker = recording_codec_new();
    struct recording_codec *packer = recording_codec_new();
    struct buffer changed = {0};
    struct recording_content content;
    for (int index = 0; next_block(&file, &header, &payload) &&
                        recording_block_unpack(unpacker, &header, payload, &content);
         index++) {
        size_t start = out->count;
        if (index == chosen && !drops)
            mutate_part(&content, seed, &changed);
        recording_block_pack(packer, header, &content, out);
        if (index == chosen && drops)
            out->count = start;
    }
    buffer_free(&changed);
    recording_codec_free(packer);
    recording_codec_free(unpacker);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    struct buffer out = {0};
    if (rand_r(&seed) % 8)
        repack(cursor_over(bytes, size), &seed, &out);
    if (out.count && out.count <= capacity) {
        size = out.count;
        memcpy(bytes, out.items, size);
    } else {
        size = LLVMFuzzerMutate(bytes, size, capacity);
    }
    buffer_free(&out);
    return size;
}
