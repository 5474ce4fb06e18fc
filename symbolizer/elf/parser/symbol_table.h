/* Functions by address, packed into one block of bytes with no pointers in it, so that equal
 * tables can be told by comparing them. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>

/* The most public first. */
enum symbol_binding { SYMBOL_GLOBAL, SYMBOL_WEAK, SYMBOL_LOCAL };

struct symbol {
    uint64_t start;
    uint32_t size;
    /* An offset into the table's names. */
    uint32_t name : 29;
    /* The file gave no size: the symbol ends at the next one, if that comes first. */
    uint32_t unsized : 1;
    uint32_t binding : 2;
};

/* All zeros is an empty builder. */
struct symbol_table_builder {
    VECTOR(struct symbol) symbols;
    struct buffer names;
};

/* `name` need not end in NUL, and `symbol.name` is ignored. Symbols beyond a limit on the table's
 * size are dropped. */
void symbol_table_add(struct symbol_table_builder *builder, struct symbol symbol, const char *name,
                      size_t length);
/* Fills the empty `table`, keeping the most public name of each address, and frees the builder. */
void symbol_table_finish(struct symbol_table_builder *builder, struct buffer *table);

/* The symbol that covers `address`, or NULL. */
const struct symbol *symbol_table_find(const uint8_t *table, uint64_t address);
const char *symbol_table_name(const uint8_t *table, const struct symbol *symbol);
