#include "symbolizer/elf/parser/symbol_table.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <string.h>

enum {
    MAX_SYMBOLS = 4 << 20,
    MAX_NAMES_BYTES = 128 << 20,
    /* How many symbols may lie inside another one without hiding the rest of it. */
    MAX_NESTED = 16,
};

/* The names follow the symbols. */
struct packed_table {
    uint64_t count;
    struct symbol symbols[];
};

/* On some CPUs, `$x` and `$d.1` mark where instructions and data begin. */
static bool is_mapping_symbol(const char *name, size_t length)
{
    return length >= 2 && name[0] == '$' && (name[1] == 'x' || name[1] == 'd') &&
           (length == 2 || name[2] == '.');
}

void symbol_table_add(struct symbol_table_builder *builder, struct symbol symbol, const char *name,
                      size_t length)
{
    if (length == 0 || is_mapping_symbol(name, length) || builder->symbols.count == MAX_SYMBOLS ||
        builder->names.count + length >= MAX_NAMES_BYTES)
        return;
    symbol.name = builder->names.count;
    buffer_add(&builder->names, name, length);
    buffer_add_u8(&builder->names, 0);
    vector_push(&builder->symbols, symbol);
}

/* A radix sort, which skips the bytes that all addresses share. qsort would take most of the time
 * of a first look-up in a large library. */
static void sort_by_start(struct symbol *symbols, size_t count)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= symbols[i].start ^ symbols[0].start;
        sorted &= symbols[i - 1].start <= symbols[i].start;
    }
    if (sorted)
        return;
    struct symbol *spare = memory_resize(NULL, count, sizeof(*spare));
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift))
            continue;
        size_t next[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            next[(uint8_t)(symbols[i].start >> shift) + 1]++;
        for (size_t digit = 1; digit <= UINT8_MAX; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[next[(uint8_t)(symbols[i].start >> shift)]++] = symbols[i];
        memcpy(symbols, spare, count * sizeof(*spare));
    }
    free(spare);
}

/* The vDSO's long names are preferred, as its short ones are also those of their callers in libc.
 */
static size_t obscurity(const char *name)
{
    return text_starts_with(name, "__vdso_") ? 0 : 1 + strspn(name, "_");
}

/* Of two names for one address, whether the first is the one that a programmer would have written:
 * `read` rather than `__libc_read`, and `malloc` rather than `malloc.localalias`. */
static bool is_more_public(const char *names, const struct symbol *one, const struct symbol *other)
{
    const char *name = names + one->name;
    const char *other_name = names + other->name;
    if (one->unsized != other->unsized)
        return other->unsized;
    if (obscurity(name) != obscurity(other_name))
        return obscurity(name) < obscurity(other_name);
    if (one->binding != other->binding)
        return one->binding < other->binding;
    if (strlen(name) != strlen(other_name))
        return strlen(name) < strlen(other_name);
    return strcmp(name, other_name) < 0;
}

/* Leaves one symbol for each address, and drops labels inside functions. Returns the new count. */
static size_t drop_aliases(struct symbol *symbols, size_t count, const char *names)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct symbol *last = kept ? &symbols[kept - 1] : NULL;
        if (last && last->start == symbols[i].start) {
            if (is_more_public(names, &symbols[i], last))
                *last = symbols[i];
            continue;
        }
        if (last && symbols[i].start - last->start < last->size) {
            if (last->unsized)
                last->size = symbols[i].start - last->start;
            else if (symbols[i].unsized)
                continue;
        }
        symbols[kept++] = symbols[i];
    }
    return kept;
}

void symbol_table_finish(struct symbol_table_builder *builder, struct buffer *table)
{
    struct symbol *symbols = builder->symbols.items;
    const char *names = (const char *)builder->names.items;
    sort_by_start(symbols, builder->symbols.count);
    size_t count = drop_aliases(symbols, builder->symbols.count, names);

    /* The names stay in their block, as a second copy would double the peak of memory. */
    size_t names_start = sizeof(struct packed_table) + count * sizeof(*symbols);
    size_t names_bytes = builder->names.count;
    *table = builder->names;
    builder->names = (struct buffer){0};
    buffer_extend(table, names_start);
    memmove(table->items + names_start, table->items, names_bytes);
    struct packed_table *packed = (struct packed_table *)table->items;
    packed->count = count;
    for (size_t i = 0; i < count; i++)
        packed->symbols[i] = symbols[i];
    vector_free(&builder->symbols);
}

const struct symbol *symbol_table_find(const uint8_t *table, uint64_t address)
{
    const struct packed_table *packed = (const struct packed_table *)table;
    size_t low = 0;
    for (size_t high = packed->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (packed->symbols[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= low && back <= MAX_NESTED; back++) {
        const struct symbol *symbol = &packed->symbols[low - back];
        if (address - symbol->start < symbol->size)
            return symbol;
    }
    return NULL;
}

const char *symbol_table_name(const uint8_t *table, const struct symbol *symbol)
{
    const struct packed_table *packed = (const struct packed_table *)table;
    return (const char *)&packed->symbols[packed->count] + symbol->name;
}
