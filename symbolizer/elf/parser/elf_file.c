#include "symbolizer/elf/parser/elf_file.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <errno.h>
#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_SECTIONS = 4096, MAX_NOTE_BYTES = 4096, MAX_NAMES_BYTES = 1 << 20 };

void elf_file_close(struct elf_file *file)
{
    file_close(&file->fd);
    free(file->image);
    *file = ELF_FILE_NONE;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size)
{
    if (!file->image)
        return pread(file->fd, out, size, (off_t)offset) == (ssize_t)size;
    if (offset > file->image_size || size > file->image_size - offset)
        return false;
    memcpy(out, file->image + offset, size);
    return true;
}

static bool read_code(const void *file, uint64_t offset, void *out, size_t size)
{
    return elf_file_read(file, offset, out, size);
}

struct code_reader elf_file_code(const struct elf_file *file, const Elf64_Phdr *segments,
                                 size_t segment_count)
{
    return (struct code_reader){
        .read = read_code, .file = file, .segments = segments, .segment_count = segment_count};
}

/* libelf allocates by these counts before we can ask it anything. */
static bool is_acceptable(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           header->e_machine == CPU_ELF_MACHINE &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_phnum <= ELF_SEGMENTS_MAX && header->e_shnum <= MAX_SECTIONS &&
           (header->e_shnum > 0 || header->e_shoff == 0) &&
           (!header->e_shnum || header->e_shoff % 8 == 0) && header->e_phoff % 8 == 0;
}

Elf *elf_file_begin(const struct elf_file *file)
{
    Elf64_Ehdr header;
    if (!elf_file_read(file, 0, &header, sizeof(header)) || !is_acceptable(&header))
        return NULL;
    Elf *elf = file->image ? elf_memory((char *)file->image, file->image_size)
                           : elf_begin(file->fd, ELF_C_READ, NULL);
    if (elf64_getehdr(elf))
        return elf;
    elf_end(elf);
    return NULL;
}

const Elf64_Phdr *elf_file_segments(Elf *elf, size_t *count)
{
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    if (!segments || elf_getphdrnum(elf, count) != 0)
        *count = 0;
    return segments;
}

const char *elf_file_section_name(Elf *elf, Elf_Scn *section)
{
    const Elf64_Shdr *header = elf64_getshdr(section);
    size_t index = 0;
    if (!header || elf_getshdrstrndx(elf, &index) != 0)
        return "";
    const Elf64_Shdr *names = elf64_getshdr(elf_getscn(elf, index));
    if (!names || names->sh_size > MAX_NAMES_BYTES || (names->sh_flags & SHF_COMPRESSED))
        return "";
    const char *name = elf_strptr(elf, index, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type != SHT_NOBITS &&
            strcmp(elf_file_section_name(elf, section), name) == 0)
            return section;
    }
    return NULL;
}

Elf_Scn *elf_file_section_of_type(Elf *elf, uint32_t type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == type)
            return section;
    }
    return NULL;
}

/* The packing that preceded SHF_COMPRESSED: "ZLIB", the size in big-endian order, the stream. */
static bool is_packed_the_gnu_way(Elf *elf, Elf_Scn *section)
{
    return text_starts_with(elf_file_section_name(elf, section), ".zdebug");
}

uint64_t elf_file_unpacked_size(const struct elf_file *file, Elf *elf, Elf_Scn *section)
{
    const Elf64_Shdr *header = elf64_getshdr(section);
    if (!header || header->sh_type == SHT_NOBITS)
        return 0;
    uint64_t size = 0;
    if (header->sh_flags & SHF_COMPRESSED)
        elf_file_read(file, header->sh_offset + offsetof(Elf64_Chdr, ch_size), &size, sizeof(size));
    else if (is_packed_the_gnu_way(elf, section) &&
             elf_file_read(file, header->sh_offset + strlen("ZLIB"), &size, sizeof(size)))
        size = __builtin_bswap64(size);
    return size > header->sh_size ? size : header->sh_size;
}

static Elf_Data *unpack(Elf *elf, Elf_Scn *section)
{
    if (elf64_getshdr(section)->sh_flags & SHF_COMPRESSED) {
        if (elf_compress(section, 0, 0) < 0)
            return NULL;
    } else if (is_packed_the_gnu_way(elf, section) && elf_compress_gnu(section, 0, 0) < 0) {
        return NULL;
    }
    return elf_getdata(section, NULL);
}

Elf_Data *elf_file_data(const struct elf_file *file, Elf *elf, Elf_Scn *section)
{
    uint64_t size = elf_file_unpacked_size(file, elf, section);
    if (size == 0 || size > ELF_SECTION_MAX_BYTES)
        return NULL;
    errno = 0;
    Elf_Data *data = unpack(elf, section);
    /* It would pass for a file without that section. */
    if (!data && errno == ENOMEM)
        memory_run_out();
    return data && data->d_buf && data->d_size ? data : NULL;
}

static bool find_build_id_note(Elf *elf, uint64_t offset, uint64_t size, uint64_t alignment,
                               struct elf_build_id *id)
{
    Elf_Type type = alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
    Elf_Data *data =
        size <= MAX_NOTE_BYTES ? elf_getdata_rawchunk(elf, (int64_t)offset, size, type) : NULL;
    GElf_Nhdr note;
    size_t name = 0;
    size_t content = 0;
    for (size_t next = 0; data && (next = gelf_getnote(data, next, &note, &name, &content));) {
        const char *bytes = data->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 && note.n_descsz >= 2 &&
            note.n_descsz <= ELF_BUILD_ID_MAX) {
            id->size = note.n_descsz;
            memcpy(id->bytes, bytes + content, id->size);
            return true;
        }
    }
    return false;
}

struct elf_build_id elf_file_build_id(Elf *elf)
{
    struct elf_build_id id = {0};
    /* Sections come first: a debug file's segments may describe the file that it was cut from. */
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_NOTE &&
            find_build_id_note(elf, header->sh_offset, header->sh_size, header->sh_addralign, &id))
            return id;
    }
    size_t count = 0;
    const Elf64_Phdr *segments = elf_file_segments(elf, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_NOTE &&
            find_build_id_note(elf, segments[i].p_offset, segments[i].p_filesz, segments[i].p_align,
                               &id))
            break;
    }
    return id;
}
