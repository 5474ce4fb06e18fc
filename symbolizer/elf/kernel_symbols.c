#include "symbolizer/elf/kernel_symbols.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/elf/parser/demangle.h"
#include "symbolizer/elf/parser/symbol_table.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A symbol with no other so near behind it is the last of its owner's code. */
enum { MAX_FUNCTION_BYTES = 128 * 1024 };

struct parser {
    struct kernel_symbols *symbols;
    struct symbol_table_builder kernel;
    /* Of the last of `symbols->modules`. A module's lines are all in one run. */
    struct symbol_table_builder module;
};

/* Stands for anything that is no function, and so only ends the function before it. */
static const char boundary[] = "________";

static bool is_function(char type, const char *name)
{
    static const char *const markers[] = {"_etext\n", "_einittext\n"};
    for (size_t i = 0; i < ARRAY_COUNT(markers); i++) {
        if (strcmp(name, markers[i]) == 0)
            return false;
    }
    return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

static bool ends_in_boundary(const struct symbol_table_builder *functions)
{
    size_t count = functions->symbols.count;
    return count > 0 &&
           strcmp((char *)functions->names.items + functions->symbols.items[count - 1].name,
                  boundary) == 0;
}

static void finish_module(struct parser *parser)
{
    size_t count = parser->symbols->modules.count;
    if (count)
        symbol_table_finish(&parser->module, &parser->symbols->modules.items[count - 1].table);
}

static struct symbol_table_builder *enter_module(struct parser *parser, const char *module)
{
    struct kernel_symbols *symbols = parser->symbols;
    if (!symbols->modules.count ||
        strcmp(symbols->modules.items[symbols->modules.count - 1].module, module) != 0) {
        finish_module(parser);
        vector_push(&symbols->modules,
                    (struct kernel_module_symbols){.module = memory_copy_text(module)});
    }
    return &parser->module;
}

/* `ffffffffc0a01000 t name\t[module]\n`. Returns the address, or 0. */
static uint64_t add_line(struct parser *parser, char *line)
{
    char *rest = NULL;
    uint64_t address = strtoull(line, &rest, 16);
    if (address == 0 || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return 0;
    const char *name = rest + 3;
    /* Padding in front of each function: it never runs, and would double the table. */
    if (text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_"))
        return address;
    char *module = strchr(name, '[');
    if (module) {
        module++;
        module[strcspn(module, "]\n")] = '\0';
    }
    if (module && (strcmp(module, "bpf") == 0 || text_starts_with(module, "__builtin__"))) {
        vector_push(&parser->symbols->generated,
                    (struct kernel_generated_symbol){
                        address, memory_format("%.*s", (int)strcspn(name, "\t"), name)});
        return address;
    }
    if (!is_function(rest[1], name))
        name = boundary;
    /* The kernel's own symbols come in order, so the first of a run of variables is enough. */
    if (name == boundary && !module && ends_in_boundary(&parser->kernel))
        return address;
    struct symbol symbol = {.start = address,
                            .size = MAX_FUNCTION_BYTES,
                            .unsized = true,
                            .binding = rest[1] == 'T' ? SYMBOL_GLOBAL : SYMBOL_LOCAL};
    symbol_table_add(module ? enter_module(parser, module) : &parser->kernel, symbol, name,
                     demangle_stem_length(name, strcspn(name, "\t\n")));
    return address;
}

int kernel_symbols_parse(FILE *text, struct kernel_symbols *symbols)
{
    *symbols = (struct kernel_symbols){0};
    struct parser parser = {.symbols = symbols};
    bool any_address = false;
    char line[1024];
    while (fgets_unlocked(line, sizeof(line), text))
        any_address |= add_line(&parser, line) != 0;
    symbol_table_finish(&parser.kernel, &symbols->table);
    finish_module(&parser);
    return ferror(text) ? -EIO : any_address ? 0 : -EPERM;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    buffer_free(&symbols->table);
    for (size_t i = 0; i < symbols->modules.count; i++) {
        free(symbols->modules.items[i].module);
        buffer_free(&symbols->modules.items[i].table);
    }
    for (size_t i = 0; i < symbols->generated.count; i++)
        free(symbols->generated.items[i].name);
    vector_free(&symbols->modules);
    vector_free(&symbols->generated);
}

const char *kernel_symbols_find(const struct buffer *table, uint64_t address)
{
    const struct symbol *function = table->count ? symbol_table_find(table->items, address) : NULL;
    /* The page behind an owner's last function may be another owner's. */
    if (!function || (function->size == MAX_FUNCTION_BYTES &&
                      (address ^ function->start) >= (uint64_t)getpagesize()))
        return NULL;
    const char *name = symbol_table_name(table->items, function);
    return strcmp(name, boundary) == 0 ? NULL : name;
}
