/* Kernel addresses to function names. Look-ups are safe from several threads. */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct kernel_symbols;

/* Parses text in the form of /proc/kallsyms. Returns -EPERM if the addresses are hidden. */
int kernel_symbols_parse(FILE *text, struct kernel_symbols **out);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* The function that holds `address`, or NULL. `*module` becomes the name of its module, `bpf`, or
 * NULL for the kernel itself. The names live as long as `symbols`. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                                const char **module);
