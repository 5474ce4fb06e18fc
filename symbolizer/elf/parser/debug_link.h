/* How an ELF file refers to what was stripped from it. */
#pragma once

#include "symbolizer/elf/parser/elf_file.h"

struct debug_link {
    /* NULL without .gnu_debuglink. Holds until the libelf handle ends. */
    const char *name;
    uint32_t checksum;
};

struct debug_link debug_link_read(const struct elf_file *file, Elf *elf);

/* Whether `candidate` is the separate debug file of `file`: it must have the same build id or,
 * failing that and unless it `needs_build_id`, the checksum of the link. */
bool debug_link_matches(const struct elf_file *file, const struct elf_file *candidate,
                        bool needs_build_id);

/* The MiniDebugInfo in .gnu_debugdata, unpacked; else ELF_FILE_NONE. */
struct elf_file debug_link_embedded(const struct elf_file *file, Elf *elf);
