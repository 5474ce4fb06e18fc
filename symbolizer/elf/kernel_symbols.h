/* The kernel's list of symbols, taken apart by owner. The list gives no sizes, and code that it
 * does not name lies between its owners, so a symbol counts only within its own owner's code. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/vector.h"

#include <stdio.h>

struct kernel_module_symbols {
    char *module;
    struct buffer table;
};

/* A BPF program, a trampoline or a page of kprobes. */
struct kernel_generated_symbol {
    uint64_t start;
    char *name;
};

struct kernel_symbols {
    /* Of the kernel itself. */
    struct buffer table;
    VECTOR(struct kernel_module_symbols) modules;
    VECTOR(struct kernel_generated_symbol) generated;
};

/* Parses text in the form of /proc/kallsyms. Returns -EPERM if the addresses are hidden. Free
 * `symbols` in any case. */
int kernel_symbols_parse(FILE *text, struct kernel_symbols *symbols);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* The function that holds `address`, or NULL. `table` may be empty. */
const char *kernel_symbols_find(const struct buffer *table, uint64_t address);
