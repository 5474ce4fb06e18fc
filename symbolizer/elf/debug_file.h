/* What was stripped from an ELF file and kept elsewhere. */
#pragma once

#include "symbolizer/elf/elf_file.h"

/* The separate debug file of `file`, which is at `path` under `root_fd` (-1 for our own root); else
 * ELF_FILE_NONE. It is sought by build id and by .gnu_debuglink, under the root and then in our own
 * /usr/lib/debug, and must have the same build id or, failing that, the right checksum. */
struct elf_file debug_file_find(const struct elf_file *file, Elf *elf, const char *path,
                                int root_fd);

/* The MiniDebugInfo in .gnu_debugdata, unpacked; else ELF_FILE_NONE. */
struct elf_file debug_file_embedded(const struct elf_file *file, Elf *elf);
