/* A small ELF file in memory that holds a few sections copied from a real one. libdw is given only
 * these, so that it reads no more than we chose, and never comes back to the file. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/elf/parser/elf_file.h"

/* Adds one of at most eight sections to `image`, which starts empty, and returns room for its
 * bytes. `name` has at most 23 characters. */
uint8_t *section_image_add(struct buffer *image, const char *name, uint64_t address, size_t size);

/* The DWARF section `name`, also if it is packed as `.zdebug_*`; or NULL. */
Elf_Scn *section_image_find_dwarf(Elf *elf, const char *name);
/* Adds the DWARF section `name` of `file`, unpacked. False if it is absent or too large. */
bool section_image_copy_dwarf(struct buffer *image, const struct elf_file *file, Elf *elf,
                              const char *name, size_t limit_bytes);
