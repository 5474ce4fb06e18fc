/* A file's names: from addresses to functions and lines. */
#include "symbolizer/arch/native_code.h"
#include "symbolizer/elf/parser/debug_link.h"
#include "symbolizer/elf/parser/demangle.h"
#include "symbolizer/elf/parser/elf_symbols.h"
#include "symbolizer/elf/parser/function_ranges.h"
#include "symbolizer/elf/parser/parsed_file.h"
#include "symbolizer/elf/parser/stub_symbols.h"

/* Returns whether it has any. Its sections are freed at once, as they are megabytes. */
static bool collect_symtab(const struct elf_file *file, struct symbol_table_builder *builder)
{
    Elf *elf = elf_file_begin(file);
    size_t before = builder->symbols.count;
    elf_symbols_collect(file, elf, SHT_SYMTAB, builder);
    elf_end(elf);
    return builder->symbols.count > before;
}

static void load_symbols(struct parsed_file *parsed)
{
    struct symbol_table_builder builder = {0};
    const struct elf_file *file = &parsed->file;
    Elf *elf = elf_file_begin(&parsed->file);
    if (!collect_symtab(&parsed->debug_file, &builder)) {
        struct elf_file embedded = debug_link_embedded(file, elf);
        collect_symtab(&embedded, &builder);
        elf_file_close(&embedded);
        collect_symtab(file, &builder);
    }
    elf_symbols_collect(file, elf, SHT_DYNSYM, &builder);
    stub_symbols_collect_plt(file, elf, &builder);
    if (parsed->is_vdso)
        stub_symbols_collect_jump_targets(file, elf, &builder);
    elf_end(elf);

    struct buffer table = {0};
    symbol_table_finish(&builder, &table);
    parsed_file_keep_table(parsed, &parsed->symbols, &table);
}

const struct symbol *parsed_file_symbol_at(struct parsed_file *parsed, uint64_t file_address,
                                           const char **name)
{
    if (!parsed->symbols.loaded)
        load_symbols(parsed);
    const struct symbol *symbol = symbol_table_find(parsed->symbols.table->bytes, file_address);
    *name = symbol ? symbol_table_name(parsed->symbols.table->bytes, symbol) : NULL;
    return symbol;
}

static struct source_lines *read_lines(const struct elf_file *file)
{
    Elf *elf = elf_file_begin(file);
    struct source_lines *lines = source_lines_read(file, elf);
    elf_end(elf);
    return lines;
}

/* For what no symbol covers. */
static void name_from_code(struct parsed_file *parsed, uint64_t file_address, struct buffer *name)
{
    /* A handler returns to the trampoline's first byte, so its frame has the byte in front. */
    struct code_reader code = parsed_file_code(parsed);
    if (known_code_rule(&code, file_address + 1).kind == FRAME_RULE_SIGNAL)
        buffer_add_text(name, "__restore_rt");
    else
        go_table_name(&parsed->go, &parsed->file, file_address, name);
}

void parsed_file_name(struct parsed_file *parsed, uint64_t file_address, struct buffer *name)
{
    const char *linker_name = NULL;
    const struct symbol *symbol = parsed_file_symbol_at(parsed, file_address, &linker_name);
    if (!symbol || symbol->unsized)
        name_from_code(parsed, file_address, name);
    if (symbol && name->count == 0)
        demangle(linker_name, name);
}

struct source_lines *parsed_file_lines(struct parsed_file *parsed)
{
    if (!parsed->lines_loaded)
        parsed->lines = read_lines(&parsed->file) ?: read_lines(&parsed->debug_file);
    parsed->lines_loaded = true;
    return parsed->lines;
}

struct inlined_calls *parsed_file_calls(struct parsed_file *parsed)
{
    if (!parsed->calls_loaded)
        parsed->calls =
            inlined_calls_read(&parsed->file) ?: inlined_calls_read(&parsed->debug_file);
    parsed->calls_loaded = true;
    return parsed->calls;
}

const char *parsed_file_line(struct parsed_file *parsed, uint64_t file_address, uint32_t *line)
{
    const char *name = NULL;
    const struct symbol *symbol = parsed_file_symbol_at(parsed, file_address, &name);
    return source_lines_find(parsed_file_lines(parsed), file_address, symbol ? symbol->start : 0,
                             line);
}

static const struct shared_table *described_functions(struct parsed_file *parsed)
{
    if (!parsed->described_functions.loaded) {
        struct buffer ranges = {0};
        function_ranges_from_eh_frame(parsed_file_eh_frame(parsed), &ranges);
        parsed_file_keep_table(parsed, &parsed->described_functions, &ranges);
    }
    return parsed->described_functions.table;
}

static const struct shared_table *inferred_functions(struct parsed_file *parsed)
{
    if (!parsed->inferred_functions.loaded) {
        struct buffer ranges = {0};
        struct code_reader code = parsed_file_code(parsed);
        if (parsed->file.fd >= 0)
            function_ranges_from_code(&code, described_functions(parsed), &ranges);
        parsed_file_keep_table(parsed, &parsed->inferred_functions, &ranges);
    }
    return parsed->inferred_functions.table;
}

uint64_t parsed_file_function_start(struct parsed_file *parsed, uint64_t file_address)
{
    uint64_t start = file_address;
    if (!function_ranges_find(described_functions(parsed), file_address, &start))
        function_ranges_find(inferred_functions(parsed), file_address, &start);
    return start;
}
