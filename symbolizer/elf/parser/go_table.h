/* The table of functions that Go's runtime needs for itself, and that stripping therefore leaves:
 * names, frame sizes, and which functions start or switch a stack. For Go 1.18 and later.
 *
 * It is searched in the file, since it can be a third of the program. */
#pragma once

#include "symbolizer/arch/frame_rule.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/elf/parser/elf_file.h"

/* All zeros if the file has no table. */
struct go_table {
    uint32_t function_count;
    /* Where in a function's record its flags are. */
    uint32_t flags_offset;
    uint64_t text_address;
    uint64_t names_file_offset;
    uint64_t values_file_offset;
    uint64_t functions_file_offset;
};

struct go_table go_table_open(const struct elf_file *file, Elf *elf);

/* FRAME_RULE_NONE if the address is not in Go code. */
struct frame_rule go_table_rule(const struct go_table *table, const struct elf_file *file,
                                uint64_t file_address);
/* Appends the function's name, if the address is in Go code. */
void go_table_name(const struct go_table *table, const struct elf_file *file, uint64_t file_address,
                   struct buffer *name);
