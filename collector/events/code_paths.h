/* The instructions that a native function can reach by jumps and branches, tail calls included. So
 * a helper without a symbol that finishes its work counts as a part of it. */
#pragma once

#include "symbolizer/base/vector.h"
#include "symbolizer/elf/module.h"

/* An ELF file while it is open. All addresses here are the file's own. */
struct code_file {
    struct elf_module *module;
    int fd;
};

struct code_range {
    uint64_t start, end;
};
/* In order, and apart from each other. */
typedef VECTOR(struct code_range) code_ranges;

struct code_paths {
    code_ranges ranges;
    VECTOR(uint64_t) returns;
    /* Jumps to another file's function, or to one that is picked at run time. */
    VECTOR(uint64_t) tail_calls;
    /* The function's start, or a later instruction where a uprobe is cheaper, and which each call
     * passes once, with the same stack pointer and arguments. */
    uint64_t entry;
};

/* Only the first `argument_count` arguments matter. It follows at most 20,000 instructions. */
struct code_paths code_paths_follow(struct code_file file, uint64_t start, unsigned argument_count);
void code_paths_free(struct code_paths *paths);

/* As probing_is_emulated(). */
bool code_file_is_emulated(struct code_file file, uint64_t address);

void code_ranges_add(code_ranges *ranges, const code_ranges *more);
bool code_ranges_hold(const code_ranges *ranges, uint64_t address);
