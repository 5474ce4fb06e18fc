/* Source lines from DWARF's .debug_line, read by libdw. Not thread-safe.
 *
 * libdw's rows are some twenty times the size of the section. So only the section and an index of
 * its units are kept, and the rows of the few units that were used last. */
#pragma once

#include "symbolizer/elf/parser/elf_file.h"

struct source_lines;

/* NULL if the file has no line table, or one that is too large. Keeps no hold on the file. */
struct source_lines *source_lines_read(const struct elf_file *file, Elf *elf);
void source_lines_free(struct source_lines *lines);

/* The source file of `file_address`, which holds until the next call; or NULL. Rows below
 * `function_start` are not taken to reach into the function. */
const char *source_lines_find(struct source_lines *lines, uint64_t file_address,
                              uint64_t function_start, uint32_t *line);
/* The same for a file that .debug_info names by its index in the unit at that offset. */
const char *source_lines_file(struct source_lines *lines, uint64_t unit_offset, uint64_t index);
