/* The inside of a module, for the files of this folder. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/string_table.h"
#include "symbolizer/elf/debug_source.h"
#include "symbolizer/elf/held_file.h"
#include "symbolizer/elf/module.h"
#include "symbolizer/elf/parser_pool.h"

#include <pthread.h>
#include <stdatomic.h>

struct elf_module {
    /* The cache's own, under its lock. */
    struct elf_cache *cache;
    struct elf_root *root;
    uint64_t attempt;
    size_t references;

    /* Constant once the module is open. */
    struct parser_pool *parsers;
    struct held_file file;
    int root_fd;
    /* A copy of the bytes, if it is an image in memory. */
    void *image;
    struct elf_build_id build_id;
    char build_id_digits[2 * ELF_BUILD_ID_MAX + 1];
    char *debug_link;
    bool has_symbols;
    bool has_lines;
    VECTOR(Elf64_Phdr) segments;

    /* These need no lock. The shortage is of the search for the debug file. */
    atomic_int shortage;
    atomic_uint_fast64_t retry_ns;
    /* NULL unless the cache's source has been asked in vain. */
    const debug_news_ns *_Atomic debug_news;

    /* Guards the rest, and is held while a parser is asked. */
    pthread_mutex_t lock;
    struct parser_subject subject;
    /* The version of the file that was last found to have `build_id`. */
    struct file_identity intact_identity;
    bool debug_file_sought;
    /* If a candidate could not be judged: when to search again. Else 0. */
    uint64_t debug_retry_ns;
    /* The `*debug_news` that last led to a search. */
    uint64_t heeded_news_ns;
    struct held_file debug_file;
    struct file_identity debug_identity;

    /* The parsers' answers. Rules are kept by frame_rule_key(), names and lines by address, and
     * symbols and functions by their number in `texts`. */
    struct string_table *texts;
    struct hash_map rules;
    struct hash_map names;
    struct hash_map lines;
    struct hash_map inlined_calls;
    /* These two by the call. */
    struct hash_map called_names;
    struct hash_map call_sites;
    struct hash_map symbols;
    struct hash_map functions;
};

/* An answer other than a rule. */
struct kept_answer {
    uint64_t address;
    /* In the module's `texts`. */
    uint32_t text;
    /* A line; or a symbol's type, plus one if it was found. */
    uint32_t number;
};

/* Reads the headers, and takes over `file` even when it fails. A NULL sets errno. */
struct elf_module *elf_module_new(struct parser_pool *parsers, struct held_file file,
                                  const char *path, struct file_identity identity,
                                  const void *image);
void elf_module_free(struct elf_module *module);

/* held_file_open() for one of the cache's files. */
int elf_cache_hold_file(struct elf_cache *cache, int fd, struct held_file *file);

/* NULL if it has none. */
const struct debug_source *elf_cache_source(const struct elf_cache *cache);

/* False unless `fd` is a regular file. */
bool file_identity_read(int fd, struct file_identity *identity);

/* The rest need the module's lock. */

/* Drops the answers, and the parser's tables. */
void elf_module_forget(struct elf_module *module);
/* Asks about these files, of which either may be -1. A failure sets `retry_ns`. */
int elf_module_ask(struct elf_module *module, struct parser_question *question, int fd,
                   int debug_fd, struct parser_answer *answer);
/* The `fd` of the module's held file; -1 if it has since been overwritten by another. */
int elf_module_file(struct elf_module *module);
/* The same for its separate debug file, which the first call looks for; -1 also if there is none.
 */
int elf_module_debug_file(struct elf_module *module);
