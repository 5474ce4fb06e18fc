/* Where functions start and end in a file that has no symbols for them. A table of ranges is plain
 * bytes, so that copies of a file can share it. */
#pragma once

#include "symbolizer/arch/code_reader.h"
#include "symbolizer/elf/parser/shared_table.h"

/* Fills the empty `ranges` with one for each FDE of `eh_frame`, a screened section image or NULL.
 */
void function_ranges_from_eh_frame(const struct shared_table *eh_frame, struct buffer *ranges);

/* Fills the empty `ranges` by reading the instructions that lie outside `described`, which may be
 * NULL. A function may come out in several pieces, as at the cases of a switch. */
void function_ranges_from_code(struct code_reader *code, const struct shared_table *described,
                               struct buffer *ranges);

/* Sets `*start` if a range holds the address. `ranges` may be NULL. */
bool function_ranges_find(const struct shared_table *ranges, uint64_t file_address,
                          uint64_t *start);
