/* Bounded access to an untrusted ELF file through libelf.
 *
 * Nothing is mapped, so a file that shrinks gives a failed read, never SIGBUS. A libelf handle
 * keeps all that it has read: take one for a job, copy out what must last, and end it. */
#pragma once

#include "symbolizer/arch/code_reader.h"
#include "symbolizer/elf/parser/protocol.h"

#include <elf.h>
#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* The most that is read of one section, or unpacked from it. */
    ELF_SECTION_MAX_BYTES = 128 << 20,
};

/* An open file, or else bytes in memory. */
struct elf_file {
    int fd;
    uint8_t *image;
    size_t image_size;
};

#define ELF_FILE_NONE ((struct elf_file){.fd = -1})

void elf_file_close(struct elf_file *file);
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size);
/* The file and the segments must outlive the result. */
struct code_reader elf_file_code(const struct elf_file *file, const Elf64_Phdr *segments,
                                 size_t segment_count);

/* NULL unless the file is a program or library of this machine. Finish with elf_end(). The
 * functions below take NULL as a file that holds nothing. */
Elf *elf_file_begin(const struct elf_file *file);

const Elf64_Phdr *elf_file_segments(Elf *elf, size_t *count);
/* The section with this name, or this type, if the file holds its bytes; else NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
Elf_Scn *elf_file_section_of_type(Elf *elf, uint32_t type);
/* Never NULL. */
const char *elf_file_section_name(Elf *elf, Elf_Scn *section);
/* The size that the section has once it is unpacked. Reads its header only. */
uint64_t elf_file_unpacked_size(const struct elf_file *file, Elf *elf, Elf_Scn *section);
/* The section's bytes, unpacked. NULL if `section` is NULL, empty, unreadable or too large. */
Elf_Data *elf_file_data(const struct elf_file *file, Elf *elf, Elf_Scn *section);

struct elf_build_id elf_file_build_id(Elf *elf);
