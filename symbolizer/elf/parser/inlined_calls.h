/* The calls that a compiler has inlined, from DWARF's .debug_info, read by libdw. Not thread-safe.
 *
 * A call is known by the offset of its DW_TAG_inlined_subroutine entry, and 0 stands for none. A
 * call inside another has the greater offset. A unit's entries are read when an address in it is
 * first asked for. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/elf/parser/elf_file.h"

struct inlined_calls;

/* NULL if the file has no such section. Keeps no hold on the file. */
struct inlined_calls *inlined_calls_read(const struct elf_file *file);
/* The rest accept NULL. */
void inlined_calls_free(struct inlined_calls *calls);
/* Whether calls are missing because the sections, or a unit read so far, are beyond a limit. */
bool inlined_calls_are_cut(const struct inlined_calls *calls);

/* The innermost call whose code holds `file_address`. */
uint64_t inlined_calls_find(struct inlined_calls *calls, uint64_t file_address);
/* Adds the demangled name of the function that was called, if the file has it. */
void inlined_calls_name(struct inlined_calls *calls, uint64_t call, struct buffer *name);

struct call_site {
    /* The inlined call that this one lies in. */
    uint64_t outer_call;
    /* As source_lines_file() takes them. */
    uint64_t line_unit_offset;
    uint64_t file_index;
    /* 0 if unknown. */
    uint32_t line;
};

struct call_site inlined_calls_site(struct inlined_calls *calls, uint64_t call);
