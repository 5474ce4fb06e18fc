#include "symbolizer/elf/parser/section_image.h"

#include <stdio.h>
#include <string.h>

/* The first two sections are the null one and the names. */
enum { NAMES_SECTION = 1, MAX_SECTIONS = 10, NAME_BYTES = 24 };

/* Zeros behind each section: libdw reads a damaged one's last string or number past its end. */
enum { GUARD_BYTES = 32 };

/* The sections' bytes follow. */
struct image_header {
    Elf64_Ehdr file;
    Elf64_Shdr sections[MAX_SECTIONS];
    char names[MAX_SECTIONS][NAME_BYTES];
};

static const struct image_header empty_image = {
    .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
             .e_type = ET_DYN,
             .e_machine = CPU_ELF_MACHINE,
             .e_version = EV_CURRENT,
             .e_shoff = offsetof(struct image_header, sections),
             .e_ehsize = sizeof(Elf64_Ehdr),
             .e_shentsize = sizeof(Elf64_Shdr),
             .e_shnum = NAMES_SECTION + 1,
             .e_shstrndx = NAMES_SECTION},
    .sections[NAMES_SECTION] = {.sh_type = SHT_STRTAB,
                                .sh_offset = offsetof(struct image_header, names),
                                .sh_size = sizeof(empty_image.names)},
};

uint8_t *section_image_add(struct buffer *image, const char *name, uint64_t address, size_t size)
{
    if (image->count == 0)
        buffer_add(image, &empty_image, sizeof(empty_image));
    struct image_header *header = (struct image_header *)image->items;
    size_t index = header->file.e_shnum++;
    snprintf(header->names[index], NAME_BYTES, "%s", name);
    header->sections[index] = (Elf64_Shdr){.sh_name = index * NAME_BYTES,
                                           .sh_type = SHT_PROGBITS,
                                           .sh_addr = address,
                                           .sh_offset = image->count,
                                           .sh_size = size};
    uint8_t *room = buffer_extend(image, size + GUARD_BYTES);
    memset(room + size, 0, GUARD_BYTES);
    return room;
}

Elf_Scn *section_image_find_dwarf(Elf *elf, const char *name)
{
    char packed_name[NAME_BYTES + 1];
    snprintf(packed_name, sizeof(packed_name), ".z%s", name + 1);
    return elf_file_section(elf, name) ?: elf_file_section(elf, packed_name);
}

bool section_image_copy_dwarf(struct buffer *image, const struct elf_file *file, Elf *elf,
                              const char *name, size_t limit_bytes)
{
    Elf_Scn *section = section_image_find_dwarf(elf, name);
    if (elf_file_unpacked_size(file, elf, section) > limit_bytes)
        return false;
    const Elf_Data *data = elf_file_data(file, elf, section);
    if (data)
        memcpy(section_image_add(image, name, 0, data->d_size), data->d_buf, data->d_size);
    return data != NULL;
}
