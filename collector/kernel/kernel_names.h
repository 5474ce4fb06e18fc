/* The running kernel's function names, as modules and BPF programs come and go. Safe from any
 * thread.
 */
#pragma once

#include "collector/kernel/kernel_jit.h"

#include <stdbool.h>
#include <stdint.h>

struct kernel_name {
    char function[256];
    /* Empty for the kernel itself. */
    char module[64];
    /* A later sample needs another look-up. Also set if there is no name. */
    uint64_t holds_until_ns;
};

struct kernel_names;

struct kernel_names *kernel_names_new(void);
void kernel_names_free(struct kernel_names *names);

/* Generated code has names only if this is watched and drained. */
struct kernel_jit *kernel_names_jit(struct kernel_names *names);

/* Starts a thread that reads them, which saves the first look-up about 0.1 s. The caller must
 * then wait for it. */
void kernel_names_read_ahead(struct kernel_names *names);
void kernel_names_wait(struct kernel_names *names);
/* Returns 0, -ENOENT if no symbol covers the address, or -EPERM if the kernel hides them all. */
int kernel_names_find(struct kernel_names *names, uint64_t address, uint64_t time_ns,
                      struct kernel_name *name);
