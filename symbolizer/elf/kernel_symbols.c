#include "symbolizer/elf/kernel_symbols.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/elf/demangle.h"
#include "symbolizer/elf/symbol_table.h"

#include <errno.h>
#include <string.h>

/* The list gives no sizes. These bound the last function before a gap, where code that was loaded
 * later may lie. */
enum { MAX_KERNEL_FUNCTION_BYTES = 128 * 1024, MAX_MODULE_FUNCTION_BYTES = 32 * 1024 };

struct kernel_symbols {
    struct buffer functions;
    /* The same addresses outside the kernel proper, named by their modules. */
    struct buffer modules;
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

/* `ffffffffc0a01000 t name\t[module]\n`. Returns the address, or 0. */
static uint64_t add_line(struct symbol_table_builder *functions,
                         struct symbol_table_builder *modules, const char *line)
{
    char *rest = NULL;
    uint64_t address = strtoull(line, &rest, 16);
    if (address == 0 || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return 0;
    const char *name = rest + 3;
    /* Padding in front of each function: it never runs, and would double the table. */
    if (text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_"))
        return address;
    const char *module = strchr(name, '[');
    struct symbol symbol = {
        .start = address,
        .size = module ? MAX_MODULE_FUNCTION_BYTES : MAX_KERNEL_FUNCTION_BYTES,
        .unsized = true,
        .binding = rest[1] == 'T' ? SYMBOL_GLOBAL : SYMBOL_LOCAL,
    };
    if (!is_function(rest[1], name))
        name = boundary;
    else if (module)
        symbol_table_add(modules, symbol, module + 1, strcspn(module + 1, "]\n"));
    /* The kernel's own symbols come in order, so the first of a run of variables is enough. */
    if (name == boundary && !module && ends_in_boundary(functions))
        return address;
    symbol_table_add(functions, symbol, name, demangle_stem_length(name, strcspn(name, "\t\n")));
    return address;
}

int kernel_symbols_parse(FILE *text, struct kernel_symbols **out)
{
    struct symbol_table_builder functions = {0};
    struct symbol_table_builder modules = {0};
    bool any_address = false;
    char line[1024];
    while (fgets_unlocked(line, sizeof(line), text))
        any_address |= add_line(&functions, &modules, line) != 0;

    *out = memory_zeroed(1, sizeof(**out));
    symbol_table_finish(&functions, &(*out)->functions);
    symbol_table_finish(&modules, &(*out)->modules);
    if (any_address && !ferror(text))
        return 0;
    kernel_symbols_free(*out);
    *out = NULL;
    return ferror(text) ? -EIO : -EPERM;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    buffer_free(&symbols->functions);
    buffer_free(&symbols->modules);
    free(symbols);
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                                const char **module)
{
    *module = NULL;
    const struct symbol *function = symbol_table_find(symbols->functions.items, address);
    const char *name = function ? symbol_table_name(symbols->functions.items, function) : boundary;
    if (strcmp(name, boundary) == 0)
        return NULL;
    const struct symbol *owner = symbol_table_find(symbols->modules.items, address);
    if (owner && owner->start == function->start)
        *module = symbol_table_name(symbols->modules.items, owner);
    return name;
}
