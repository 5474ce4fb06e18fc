#include "symbolizer/elf/debug_file.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/file_in_root.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    CHUNK_BYTES = 32 * 1024,
    MAX_CHECKSUMMED_BYTES = 1 << 30,
    MAX_EMBEDDED_BYTES = 64 << 20,
    /* What `xz -9` needs for unpacking. */
    MAX_DECODER_BYTES = 66 << 20,
};

#define DEBUG_FOLDER "/usr/lib/debug"

/* Where a link's file may be: in front of and behind the folder of the file that has the link. */
static const struct {
    const char *prefix;
    const char *suffix;
    bool also_on_host;
} link_places[] = {{"", "", false}, {"", ".debug/", false}, {DEBUG_FOLDER, "", true}};

struct wanted {
    struct elf_build_id build_id;
    /* NULL without .gnu_debuglink. */
    const char *link_name;
    uint32_t link_checksum;
};

static struct wanted read_wanted(const struct elf_file *file, Elf *elf)
{
    struct wanted wanted = {.build_id = elf_file_build_id(elf)};
    Elf_Data *data = elf_file_data(file, elf, elf_file_section(elf, ".gnu_debuglink"));
    if (!data)
        return wanted;
    struct cursor link = cursor_over(data->d_buf, data->d_size);
    const char *name = cursor_text(&link);
    cursor_seek(&link, (link.offset + 3) / 4 * 4);
    wanted.link_checksum = cursor_little_endian(&link, sizeof(uint32_t));
    if (!link.failed && !strchr(name, '/'))
        wanted.link_name = name;
    return wanted;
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

static bool is_wanted(const struct elf_file *candidate, const struct wanted *wanted)
{
    /* Files under /proc claim to be empty, and reading some of them has effects. */
    struct stat status;
    if (fstat(candidate->fd, &status) != 0 || status.st_size == 0)
        return false;
    Elf *elf = elf_file_begin(candidate);
    struct elf_build_id id = elf_file_build_id(elf);
    /* A link may have the name of the stripped file itself. */
    bool useful = elf_file_section_of_type(elf, SHT_SYMTAB) || elf_file_section(elf, ".debug_line");
    elf_end(elf);
    if (!useful)
        return false;
    if (id.size && wanted->build_id.size)
        return memcmp(&id, &wanted->build_id, sizeof(id)) == 0;
    return wanted->link_name && has_checksum(candidate->fd, wanted->link_checksum);
}

/* Keeps the file at `path` in `*found` if that is still empty and the file is the one wanted. */
static void try_path(int root_fd, struct buffer *path, const struct wanted *wanted,
                     struct elf_file *found)
{
    if (found->fd < 0) {
        found->fd = file_open_in_root(root_fd, buffer_text(path));
        if (!is_wanted(found, wanted))
            elf_file_close(found);
    }
    buffer_free(path);
}

static struct elf_file search_root(int root_fd, bool is_host, const char *path,
                                   const struct wanted *wanted)
{
    struct elf_file found = ELF_FILE_NONE;
    struct buffer place = {0};
    if (wanted->build_id.size) {
        buffer_format(&place, DEBUG_FOLDER "/.build-id/%02x/", wanted->build_id.bytes[0]);
        for (size_t i = 1; i < wanted->build_id.size; i++)
            buffer_format(&place, "%02x", wanted->build_id.bytes[i]);
        buffer_add_text(&place, ".debug");
        try_path(root_fd, &place, wanted, &found);
    }
    int folder_length = (int)(text_base_name(path) - path);
    for (size_t i = 0; wanted->link_name && i < ARRAY_COUNT(link_places); i++) {
        if (is_host && (!link_places[i].also_on_host || strstr(path, "/../")))
            continue;
        buffer_format(&place, "%s/%.*s%s%s", link_places[i].prefix, folder_length, path,
                      link_places[i].suffix, wanted->link_name);
        try_path(root_fd, &place, wanted, &found);
    }
    return found;
}

struct elf_file debug_file_find(const struct elf_file *file, Elf *elf, const char *path,
                                int root_fd)
{
    struct wanted wanted = read_wanted(file, elf);
    int host_fd = open("/", O_PATH | O_CLOEXEC);
    struct elf_file found = search_root(root_fd >= 0 ? root_fd : host_fd, false, path, &wanted);
    if (found.fd < 0 && root_fd >= 0)
        found = search_root(host_fd, true, path, &wanted);
    file_close(&host_fd);
    return found;
}

struct elf_file debug_file_embedded(const struct elf_file *file, Elf *elf)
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
