/* The executable mappings of one process at one moment. Not thread-safe. */
#pragma once

#include "symbolizer/elf/module.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    /* As the target names it, or `[vdso]`; empty for anonymous memory. */
    const char *path;
    /* NULL if the memory is anonymous, or the file is unreadable or not ELF. */
    struct elf_module *module;
    /* Virtual address less file address. Set by address_space_map. */
    uint64_t load_bias;
};

/* Generated code, as opposed to a file that could not be read. */
bool mapping_is_anonymous(const struct mapping *mapping);

struct address_space;

struct address_space *address_space_new(void);
/* What a forked child starts with. */
struct address_space *address_space_copy(const struct address_space *space);
void address_space_free(struct address_space *space);
/* Frees the cached rules, and what its modules have cached. */
void address_space_evict(struct address_space *space);

/* Adds a mapping in place of whatever it overlaps. Copies the path and retains the module. */
void address_space_map(struct address_space *space, const struct mapping *mapping);

/* The mapping that holds `address`, or NULL. It holds until the next change. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* All of them, in order of address. They hold as long. */
const struct mapping *address_space_mappings(const struct address_space *space, size_t *count);

/* The elf_module_shortage of any of its modules, or 0. */
int address_space_shortage(const struct address_space *space);
/* Once a module's elf_module_retry_ns or elf_module_debug_news_ns has come, forgets what was cached
 * before. */
void address_space_retry(struct address_space *space, uint64_t now_ns);

/* Changes whenever an address may have come to mean other code: caches by address depend on it. */
uint64_t address_space_generation(const struct address_space *space);

/* How to leave the frame at `pc`: the next instruction to run if `interrupted`, else a return
 * address. Rules are cached here, so a warm look-up takes no lock. The result holds until the next
 * call with `space`. */
const struct frame_rule *address_space_rule(struct address_space *space, uint64_t pc,
                                            bool interrupted);
