/* A module's names: from addresses to functions and lines, and from symbols to addresses. */
#include "symbolizer/elf/debug_file.h"
#include "symbolizer/elf/demangle.h"
#include "symbolizer/elf/elf_symbols.h"
#include "symbolizer/elf/known_code.h"
#include "symbolizer/elf/module_private.h"
#include "symbolizer/elf/stub_symbols.h"

static bool find_in_table(const struct elf_file *file, Elf *elf, uint32_t type, const char *name,
                          Elf64_Sym *symbol)
{
    struct elf_symbols symbols = elf_symbols_read(file, elf, type);
    return elf_symbols_find(&symbols, name, symbol);
}

static bool find_symbol(struct elf_module *module, const char *name, Elf64_Sym *symbol)
{
    Elf *elf = elf_module_begin(module);
    bool found = find_in_table(&module->file, elf, SHT_DYNSYM, name, symbol) ||
                 find_in_table(&module->file, elf, SHT_SYMTAB, name, symbol);
    elf_end(elf);
    if (found)
        return true;
    pthread_mutex_lock(&module->lock);
    elf = elf_module_begin_debug(module);
    found = find_in_table(&module->debug_file, elf, SHT_SYMTAB, name, symbol);
    elf_end(elf);
    pthread_mutex_unlock(&module->lock);
    return found;
}

bool elf_module_find_symbol(struct elf_module *module, const char *name, uint64_t *file_address)
{
    Elf64_Sym symbol;
    if (!find_symbol(module, name, &symbol))
        return false;
    *file_address = symbol.st_value;
    return true;
}

enum elf_function_kind elf_module_find_function(struct elf_module *module, const char *name,
                                                uint64_t *file_address)
{
    Elf64_Sym symbol;
    if (!find_symbol(module, name, &symbol))
        return ELF_FUNCTION_ABSENT;
    *file_address = symbol.st_value;
    int type = ELF64_ST_TYPE(symbol.st_info);
    return type == STT_FUNC        ? ELF_FUNCTION_PLAIN
           : type == STT_GNU_IFUNC ? ELF_FUNCTION_INDIRECT
                                   : ELF_FUNCTION_ABSENT;
}

/* Adds the functions of a file that complements the module's own, and ends `elf`. */
static bool collect_complement(const struct elf_file *file, Elf *elf,
                               struct symbol_table_builder *builder)
{
    size_t before = builder->symbols.count;
    elf_symbols_collect(file, elf, SHT_SYMTAB, builder);
    elf_end(elf);
    return builder->symbols.count > before;
}

static void load_symbols(struct elf_module *module)
{
    struct symbol_table_builder builder = {0};
    const struct elf_file *file = &module->file;
    Elf *elf = elf_module_begin(module);
    if (!collect_complement(&module->debug_file, elf_module_begin_debug(module), &builder)) {
        struct elf_file embedded = debug_file_embedded(file, elf);
        collect_complement(&embedded, elf_file_begin(&embedded), &builder);
        elf_file_close(&embedded);
        elf_symbols_collect(file, elf, SHT_SYMTAB, &builder);
    }
    elf_symbols_collect(file, elf, SHT_DYNSYM, &builder);
    stub_symbols_collect_plt(file, elf, &builder);
    if (file->image)
        stub_symbols_collect_jump_targets(file, elf, &builder);
    elf_end(elf);

    struct buffer table = {0};
    symbol_table_finish(&builder, &table);
    elf_module_keep_table(module, &module->symbols, &table);
}

const struct symbol *elf_module_symbol_at(struct elf_module *module, uint64_t file_address,
                                          const char **name)
{
    if (!module->symbols.loaded)
        load_symbols(module);
    const struct symbol *symbol = symbol_table_find(module->symbols.table->bytes, file_address);
    *name = symbol ? symbol_table_name(module->symbols.table->bytes, symbol) : NULL;
    return symbol;
}

static struct source_lines *load_lines(struct elf_module *module)
{
    Elf *elf = elf_module_begin(module);
    struct source_lines *lines = source_lines_read(&module->file, elf);
    elf_end(elf);
    if (lines)
        return lines;
    elf = elf_module_begin_debug(module);
    lines = source_lines_read(&module->debug_file, elf);
    elf_end(elf);
    return lines;
}

static const char *keep_text(struct elf_module *module, const char *text)
{
    if (!text || !text[0])
        return NULL;
    if (!module->texts)
        module->texts = string_table_new();
    return string_table_text(module->texts, string_table_add(module->texts, text));
}

static const char *keep_demangled(struct elf_module *module, const char *linker_name)
{
    const char **kept = hash_map_put(&module->demangled, &linker_name, NULL);
    if (!*kept) {
        struct buffer name = {0};
        demangle(linker_name, &name);
        *kept = keep_text(module, buffer_text(&name));
        buffer_free(&name);
    }
    return *kept;
}

/* For what no symbol covers. */
static void name_from_code(struct elf_module *module, uint64_t file_address, struct buffer *name)
{
    if (!elf_module_is_intact(module))
        return;
    /* A handler returns to the trampoline's first byte, so its frame has the byte in front. */
    struct code_reader code = elf_module_code(module);
    if (known_code_rule(&code, file_address + 1).kind == FRAME_RULE_SIGNAL)
        buffer_add_text(name, "__restore_rt");
    else
        go_table_name(&module->go, &module->file, file_address, name);
}

struct elf_location elf_module_locate(struct elf_module *module, uint64_t file_address,
                                      bool want_line)
{
    struct elf_location location = {0};
    struct buffer name = {0};
    pthread_mutex_lock(&module->lock);
    const char *linker_name = NULL;
    const struct symbol *symbol = elf_module_symbol_at(module, file_address, &linker_name);
    if (!symbol || symbol->unsized)
        name_from_code(module, file_address, &name);
    location.function = symbol && name.count == 0 ? keep_demangled(module, linker_name)
                                                  : keep_text(module, buffer_text(&name));

    if (want_line) {
        if (!module->lines_loaded)
            module->lines = load_lines(module);
        module->lines_loaded = true;
        location.source_file =
            keep_text(module, source_lines_find(module->lines, file_address,
                                                symbol ? symbol->start : 0, &location.line));
    }
    pthread_mutex_unlock(&module->lock);
    buffer_free(&name);
    return location;
}
