#include "symbolizer/elf/parser/debug_link.h"

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/cursor.h"

#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

enum {
    CHUNK_BYTES = 32 * 1024,
    MAX_CHECKSUMMED_BYTES = 1 << 30,
    MAX_EMBEDDED_BYTES = 64 << 20,
    /* What `xz -9` needs for unpacking. */
    MAX_DECODER_BYTES = 66 << 20,
};

struct debug_link debug_link_read(const struct elf_file *file, Elf *elf)
{
    Elf_Data *data = elf_file_data(file, elf, elf_file_section(elf, ".gnu_debuglink"));
    if (!data)
        return (struct debug_link){0};
    struct cursor fields = cursor_over(data->d_buf, data->d_size);
    struct debug_link link = {.name = cursor_text(&fields)};
    cursor_seek(&fields, (fields.offset + 3) / 4 * 4);
    link.checksum = cursor_little_endian(&fields, sizeof(uint32_t));
    return fields.failed || strchr(link.name, '/') ? (struct debug_link){0} : link;
}

static bool has_checksum(int fd, uint32_t wanted)
{
    uint8_t chunk[CHUNK_BYTES];
    uLong checksum = crc32(0, NULL, 0);
    for (off_t offset = 0; offset < MAX_CHECKSUMMED_BYTES;) {
        ssize_t got = pread(fd, chunk, sizeof(chunk), offset);
        if (got <= 0)
            return got == 0 && checksum == wanted;
        checksum = crc32(checksum, chunk, (uInt)got);
        offset += got;
    }
    return false;
}

bool debug_link_matches(const struct elf_file *file, const struct elf_file *candidate,
                        bool needs_build_id)
{
    Elf *elf = elf_file_begin(candidate);
    struct elf_build_id id = elf_file_build_id(elf);
    /* A link may have the name of the stripped file itself. */
    bool useful = elf_file_section_of_type(elf, SHT_SYMTAB) || elf_file_section(elf, ".debug_line");
    elf_end(elf);
    if (!useful || (needs_build_id && !id.size))
        return false;
    elf = elf_file_begin(file);
    struct elf_build_id wanted = elf_file_build_id(elf);
    struct debug_link link = debug_link_read(file, elf);
    bool matches = id.size && wanted.size ? memcmp(&id, &wanted, sizeof(id)) == 0
                                          : link.name && has_checksum(candidate->fd, link.checksum);
    elf_end(elf);
    return matches;
}

struct elf_file debug_link_embedded(const struct elf_file *file, Elf *elf)
{
    Elf_Data *data = elf_file_data(file, elf, elf_file_section(elf, ".gnu_debugdata"));
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!data || lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0) != LZMA_OK)
        return ELF_FILE_NONE;
    stream.next_in = data->d_buf;
    stream.avail_in = data->d_size;
    struct buffer image = {0};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && image.count < MAX_EMBEDDED_BYTES) {
        stream.next_out = buffer_extend(&image, CHUNK_BYTES);
        stream.avail_out = CHUNK_BYTES;
        result = lzma_code(&stream, LZMA_FINISH);
        image.count -= stream.avail_out;
    }
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return (struct elf_file){-1, image.items, image.count};
    buffer_free(&image);
    return ELF_FILE_NONE;
}
