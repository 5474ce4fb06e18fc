/* What a parser has read of one file. Each table is read when it is first needed. */
#pragma once

#include "symbolizer/arch/code_reader.h"
#include "symbolizer/elf/parser/go_table.h"
#include "symbolizer/elf/parser/inlined_calls.h"
#include "symbolizer/elf/parser/shared_table.h"
#include "symbolizer/elf/parser/source_lines.h"
#include "symbolizer/elf/parser/symbol_table.h"

struct lazy_table {
    bool loaded;
    /* NULL if the file has none. */
    struct shared_table *table;
};

struct parsed_file {
    /* Those of the question at hand. */
    struct elf_file file;
    struct elf_file debug_file;

    struct shared_tables *shared;
    bool is_vdso;
    bool has_given_name;
    struct elf_build_id build_id;
    uint64_t entry_point;
    VECTOR(Elf64_Phdr) segments;
    struct go_table go;

    bool lines_loaded;
    struct source_lines *lines;
    bool calls_loaded;
    struct inlined_calls *calls;
    struct lazy_table symbols;
    struct lazy_table eh_frame;
    struct lazy_table debug_frame;
    /* Function ranges: those of .eh_frame, and those inferred for the rest of the code. */
    struct lazy_table described_functions;
    struct lazy_table inferred_functions;
};

struct parsed_file *parsed_file_new(const struct elf_file *file, bool is_vdso,
                                    struct shared_tables *shared);
void parsed_file_free(struct parsed_file *parsed);

struct code_reader parsed_file_code(const struct parsed_file *parsed);
/* Makes `bytes`, which it takes over, the content of `table`. */
void parsed_file_keep_table(struct parsed_file *parsed, struct lazy_table *table,
                            struct buffer *bytes);

/* The symbol that covers the address, and its name as the linker spells it; or NULL for both. */
const struct symbol *parsed_file_symbol_at(struct parsed_file *parsed, uint64_t file_address,
                                           const char **name);
/* Fills the empty `name` with the function's demangled name, if it has one. */
void parsed_file_name(struct parsed_file *parsed, uint64_t file_address, struct buffer *name);
/* As .eh_frame or else the instructions tell. If neither does, `file_address` itself. */
uint64_t parsed_file_function_start(struct parsed_file *parsed, uint64_t file_address);
/* The source file, which holds until the next call; or NULL. */
const char *parsed_file_line(struct parsed_file *parsed, uint64_t file_address, uint32_t *line);
/* These two give NULL without DWARF. */
struct source_lines *parsed_file_lines(struct parsed_file *parsed);
struct inlined_calls *parsed_file_calls(struct parsed_file *parsed);

/* NULL if the file has none. */
struct shared_table *parsed_file_eh_frame(struct parsed_file *parsed);
/* `pc` is the next instruction to run if `interrupted`, else a return address. */
struct frame_rule parsed_file_rule(struct parsed_file *parsed, uint64_t pc, bool interrupted);
