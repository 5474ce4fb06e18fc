/* Some programs replace the mapping of their code with a copy in huge pages, at the same addresses:
 * `node --use-largepages=on`, or libhugetlbfs. The copy names no file, but the file's other
 * segments still lie around it. */
#pragma once

#include "collector/procfs/maps.h"
#include "symbolizer/arch/snapshot.h"
#include "symbolizer/unwind/address_space.h"

/* Executable memory that is no ELF file's, and the mapping of a file just below or above it. */
struct moved_code_suspect {
    const struct file_mapping *code;
    const struct file_mapping *neighbour;
};
typedef VECTOR(struct moved_code_suspect) moved_code_suspects;

/* `space` tells which of the executable mappings in `listed` are ELF files. */
void moved_code_list_suspects(const file_mappings *listed, const struct address_space *space,
                              moved_code_suspects *suspects);

/* Whether the suspect lies where the code of `module`, the neighbour's file, belongs. If so,
 * `original` becomes the mapping that it replaced. */
bool moved_code_place(struct moved_code_suspect suspect, const struct elf_module *module,
                      struct file_mapping *original);

/* Whether the memory holds other code than the file `fd` has for `original`. False if it cannot be
 * read or has yet to be filled, and for a few patches or breakpoints. */
bool moved_code_differs(const struct file_mapping *original, int fd, struct memory_reader memory);
