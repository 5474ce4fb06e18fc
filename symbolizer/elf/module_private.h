/* The inside of a module, for the files of this folder. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/string_table.h"
#include "symbolizer/elf/code_reader.h"
#include "symbolizer/elf/go_table.h"
#include "symbolizer/elf/module.h"
#include "symbolizer/elf/shared_table.h"
#include "symbolizer/elf/source_lines.h"
#include "symbolizer/elf/symbol_table.h"

/* A table that is read when it is first needed. */
struct lazy_table {
    bool loaded;
    /* NULL if the module has none. */
    struct shared_table *table;
};

/* Tells versions of a file apart. Has no padding. */
struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified_ns;
};

struct elf_module {
    /* The cache's own, under its lock. */
    struct elf_cache *cache;
    struct target_root *root;
    size_t references;

    /* Constant once the module is open. */
    struct shared_tables *shared;
    struct elf_file file;
    struct file_identity identity;
    char *path;
    int root_fd;
    struct elf_build_id build_id;
    uint64_t entry_point;
    VECTOR(Elf64_Phdr) segments;
    struct go_table go;

    /* Guards the rest, and is held while the module's files are read. */
    pthread_mutex_t lock;
    bool debug_file_sought;
    struct elf_file debug_file;
    struct file_identity debug_identity;
    bool lines_loaded;
    struct source_lines *lines;
    struct lazy_table symbols;
    struct lazy_table eh_frame;
    struct lazy_table debug_frame;
    /* From frame_rule_key() to struct frame_rule. */
    struct hash_map rules;
    /* The names that were handed out. */
    struct string_table *texts;
    /* From the address of a name in `symbols` to its demangled form in `texts`. */
    struct hash_map demangled;
};

/* Reads the headers, and takes over `file` even when it fails. */
struct elf_module *elf_module_new(struct elf_file file, struct shared_tables *shared);
void elf_module_free(struct elf_module *module);

/* False unless `fd` is a regular file. */
bool file_identity_read(int fd, struct file_identity *identity);

/* False if the module's file has since been overwritten by another. */
bool elf_module_is_intact(const struct elf_module *module);
/* A libelf handle for the module's file; NULL unless that is intact. */
Elf *elf_module_begin(const struct elf_module *module);
struct code_reader elf_module_code(const struct elf_module *module);

/* The rest need the module's lock. */

/* A libelf handle for `debug_file`, which the first call looks for; or NULL. */
Elf *elf_module_begin_debug(struct elf_module *module);
/* Makes `bytes`, which it takes over, the content of `table`. */
void elf_module_keep_table(struct elf_module *module, struct lazy_table *table,
                           struct buffer *bytes);
/* The symbol that covers the address, and its name as the linker spells it; or NULL for both. */
const struct symbol *elf_module_symbol_at(struct elf_module *module, uint64_t file_address,
                                          const char **name);
