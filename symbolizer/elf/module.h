/* One ELF file: its symbols and its unwind rules. Modules are shared between processes and threads,
 * counted by reference, and parsed on first use. The file is untrusted.
 *
 * Addresses here are the file's own (`file_address`): a virtual address less the load bias. */
#pragma once

#include "symbolizer/elf/frame_rule.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_module;

/* The modules in use, and a few that were in use lately. A module stands for one file under one
 * root and holds one descriptor, or two with a debug file. Copies of a file share their tables. */
struct elf_cache;

struct elf_cache *elf_cache_new(void);
/* Every module must have been released. */
void elf_cache_free(struct elf_cache *cache);
/* Frees the modules that are not in use, so that they hold no deleted file or mount any longer. */
void elf_cache_trim(struct elf_cache *cache);

/* The module for the open file `fd`, which stays the caller's; NULL if it is no ELF file of this
 * machine. Reads only the headers. `path` is the file's name under `root_fd`, the target's root
 * (or -1); both serve to find debug files later, even after the target has exited. */
struct elf_module *elf_cache_open(struct elf_cache *cache, int fd, const char *path, int root_fd);
/* The same for an image in memory, such as the vDSO. The bytes are copied. */
struct elf_module *elf_cache_open_image(struct elf_cache *cache, const void *image, size_t size);

/* Both accept NULL. */
struct elf_module *elf_module_retain(struct elf_module *module);
void elf_module_release(struct elf_module *module);

/* The file address of the executable byte at `file_offset`, which may be a mapping's page-aligned
 * start. */
bool elf_module_address_of_offset(const struct elf_module *module, uint64_t file_offset,
                                  uint64_t *file_address);
bool elf_module_offset_of_address(const struct elf_module *module, uint64_t file_address,
                                  uint64_t *file_offset);

/* The file address of the function or variable `name`, as the linker spells it. Exported symbols
 * are found without loading any other table. */
bool elf_module_find_symbol(struct elf_module *module, const char *name, uint64_t *file_address);

enum elf_function_kind {
    /* There may be a variable of that name. */
    ELF_FUNCTION_ABSENT,
    ELF_FUNCTION_PLAIN,
    /* The address is that of code which picks an implementation, once. */
    ELF_FUNCTION_INDIRECT,
};
enum elf_function_kind elf_module_find_function(struct elf_module *module, const char *name,
                                                uint64_t *file_address);

/* The text lives as long as the module. */
struct elf_location {
    /* Demangled, with its arguments. NULL if no symbol covers the address. */
    const char *function;
    /* NULL and 0 without DWARF. */
    const char *source_file;
    uint32_t line;
};

struct elf_location elf_module_locate(struct elf_module *module, uint64_t file_address,
                                      bool want_line);

/* How to leave the frame whose pc is `file_address`: the next instruction to run if `interrupted`,
 * else a return address. Never FRAME_RULE_NONE. */
struct frame_rule elf_module_frame_rule(struct elf_module *module, uint64_t file_address,
                                        bool interrupted);
