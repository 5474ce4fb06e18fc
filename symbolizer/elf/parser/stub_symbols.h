/* Names for code that no symbol table names, but that can only belong to one function. */
#pragma once

#include "symbolizer/elf/parser/elf_file.h"
#include "symbolizer/elf/parser/symbol_table.h"

/* Adds `name@plt` for each stub in .plt, .plt.sec, .plt.got and .iplt. */
void stub_symbols_collect_plt(const struct elf_file *file, Elf *elf,
                              struct symbol_table_builder *builder);

/* In many kernels' vDSO an exported function is one jump to a body without a symbol. Gives the body
 * the name of the function. */
void stub_symbols_collect_jump_targets(const struct elf_file *file, Elf *elf,
                                       struct symbol_table_builder *builder);
