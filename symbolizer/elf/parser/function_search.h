/* From a function's name, as reports print it, to the places where calls enter it. */
#pragma once

#include "symbolizer/elf/parser/elf_file.h"

/* Fills the zeroed `found`. `debug_file` may be ELF_FILE_NONE. */
void function_search(const struct elf_file *file, const struct elf_file *debug_file,
                     const char *name, struct elf_functions *found);
