/* One ELF file: its symbols and its unwind rules. Modules are shared between processes and threads,
 * and counted by reference. The file is untrusted, so it is parsed in other processes, which have
 * no privileges (see parser/launcher.h); a module keeps their answers.
 *
 * Addresses here are the file's own (`file_address`): a virtual address less the load bias. */
#pragma once

#include "symbolizer/arch/frame_rule.h"
#include "symbolizer/elf/functions.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A cache gets its parsers by executing this program again, so main must call this first. In such a
 * child it does not return. */
void elf_become_parser_if_asked(void);

struct elf_module;

/* The modules in use, and a few that were in use lately. A module stands for one file under one
 * root and holds that file and its debug file (see held_file.h). Copies of a file share their
 * tables. */
struct elf_cache;

/* Starts a child process. Call it before any file of a target is open, from a thread that outlives
 * the cache. */
struct elf_cache *elf_cache_new(void);
/* Every module must have been released. */
void elf_cache_free(struct elf_cache *cache);
/* Frees the modules that are not in use, so that they hold no deleted file or mount any longer. */
void elf_cache_trim(struct elf_cache *cache);

/* What each parser that starts from now on may allocate, if that is less than 1 GB. A file that
 * needs more loses its names. */
void elf_cache_limit_parsers(struct elf_cache *cache, size_t memory_bytes);
/* Starts a parser ahead of the first question, by when a limit on tasks may leave no room for it.
 */
void elf_cache_start_parser(struct elf_cache *cache);
/* The memory of the parsers, which hold the symbol and unwind tables. */
size_t elf_cache_parser_bytes(struct elf_cache *cache);
/* Frees that memory; a parser at work ends after its answer. No name is lost: tables are read again
 * as needed. */
void elf_cache_end_parsers(struct elf_cache *cache);
/* Grows while a parser works on a question that takes seconds, and not while one is blocked. */
uint64_t elf_cache_parser_cpu_ns(struct elf_cache *cache);
/* Tells of a file that could not be parsed; NULL if there is no news. Release with free(). */
char *elf_cache_take_note(struct elf_cache *cache);

/* Call it before the first module is open. `source` may be NULL, and must outlive the cache. */
struct debug_source;
void elf_cache_use_source(struct elf_cache *cache, const struct debug_source *source);

/* A target's root folder. One descriptor serves all processes and modules under it. */
struct elf_root;

/* Takes over `root_fd`. Returns NULL if the root is new and descriptors are short. */
struct elf_root *elf_cache_share_root(struct elf_cache *cache, int root_fd);
/* These accept NULL, whose descriptor is -1. */
struct elf_root *elf_root_retain(struct elf_root *root);
void elf_root_release(struct elf_root *root);
int elf_root_fd(const struct elf_root *root);

/* The module for the open file `fd`, which stays the caller's; NULL if it is no ELF file of this
 * machine. Reads only the headers. `path` is the file's name under `root_fd`, the target's root
 * (or -1); both serve to find debug files later, even after the target has exited. A NULL sets
 * errno: ENOEXEC unless a later try may succeed. */
struct elf_module *elf_cache_open(struct elf_cache *cache, int fd, const char *path, int root_fd);
/* The same for the vDSO, which is in memory. The bytes are copied. */
struct elf_module *elf_cache_open_image(struct elf_cache *cache, const void *image, size_t size);

/* Both accept NULL. */
struct elf_module *elf_module_retain(struct elf_module *module);
void elf_module_release(struct elf_module *module);
/* Frees the answers that it keeps, if they are many. Never waits, and accepts NULL. */
void elf_module_evict(struct elf_module *module);

/* In hexadecimal; empty if the file has none. */
const char *elf_module_build_id(const struct elf_module *module);

/* Those of type PT_LOAD, in the file's order. */
const Elf64_Phdr *elf_module_segments(const struct elf_module *module, size_t *count);

/* A negative errno if the module lacks its debug file for want of descriptors or memory, else 0.
 * Opening its file again then gives a new module. Accepts NULL. */
int elf_module_shortage(const struct elf_module *module);
/* If a name, rule or symbol was missing because its parser failed: the monotonic time from which it
 * is worth asking for again. Else 0. Accepts NULL. */
uint64_t elf_module_retry_ns(const struct elf_module *module);
/* If its debug file was to be fetched and was not there: the same for that, as in debug_source.h.
 * Else 0. Accepts NULL. */
uint64_t elf_module_debug_news_ns(const struct elf_module *module);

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

/* By the linker's name, or by the one that reports print, with or without its arguments. Returns
 * false if the parser fails. */
bool elf_module_find_functions(struct elf_module *module, const char *name,
                               struct elf_functions *found);

/* The text lives as long as the module. */
struct elf_location {
    /* Demangled, with its arguments. NULL if no symbol covers the address. */
    const char *function;
    /* Without `function`: where it starts, as .eh_frame or else the instructions tell. If neither
     * does, the address itself. */
    uint64_t function_start;
    /* NULL and 0 without DWARF. */
    const char *source_file;
    uint32_t line;
    /* The file may have a name for the address, but its parser failed. */
    bool has_failed;
};

struct elf_location elf_module_locate(struct elf_module *module, uint64_t file_address,
                                      bool want_line);

enum { ELF_INLINED_CALLS_MAX = 128 };

/* The inlined calls that an address lies in, the innermost first. The text lives as long as the
 * module, and is NULL where the file does not have it. */
struct elf_inlining {
    struct elf_inlined_call {
        const char *function;
        /* Where the caller calls it. */
        const char *source_file;
        uint32_t line;
    } calls[ELF_INLINED_CALLS_MAX];
    size_t count;
    /* Some of the file's calls are beyond a limit, and are not given. */
    bool is_cut;
};

void elf_module_inlining(struct elf_module *module, uint64_t file_address,
                         struct elf_inlining *inlining);

/* How to leave the frame whose pc is `file_address`: the next instruction to run if `interrupted`,
 * else a return address. Never FRAME_RULE_NONE. */
struct frame_rule elf_module_frame_rule(struct elf_module *module, uint64_t file_address,
                                        bool interrupted);
