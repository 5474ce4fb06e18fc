/* The symbol tables of an ELF file: .symtab and .dynsym. */
#pragma once

#include "symbolizer/elf/parser/elf_file.h"
#include "symbolizer/elf/parser/symbol_table.h"

/* One table, valid until the libelf handle ends. */
struct elf_symbols {
    const Elf64_Sym *items;
    size_t count;
    const char *names;
    size_t names_size;
};

/* The table of `type`, SHT_SYMTAB or SHT_DYNSYM. Empty if the file has none. */
struct elf_symbols elf_symbols_read(const struct elf_file *file, Elf *elf, uint32_t type);

/* The name of the symbol at `index`, and its length without any @version. Empty if it is bad. */
const char *elf_symbols_name(const struct elf_symbols *symbols, size_t index, size_t *length);

/* The function or variable that the table defines as `name`. Of several versions, an indirect
 * function comes first: it is the one that programs get. */
bool elf_symbols_find(const struct elf_symbols *symbols, const char *name, Elf64_Sym *found);

/* Adds the functions of the table of `type`. */
void elf_symbols_collect(const struct elf_file *file, Elf *elf, uint32_t type,
                         struct symbol_table_builder *builder);
