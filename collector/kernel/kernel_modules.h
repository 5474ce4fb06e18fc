/* Which module lay where, and when. No perf record tells of modules, so this compares one reading
 * of /proc/modules with the next. Not thread-safe. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>

struct kernel_module {
    char name[64];
    uint64_t start;
    /* From Linux 6.4 on this counts its data too, which may lie elsewhere. */
    uint64_t size;
    /* When its addresses are known to be its own. `until_ns` is the last reading that had it. */
    uint64_t from_ns;
    uint64_t until_ns;
    /* For the caller to fill in, as kernel_symbols_find takes them. */
    bool has_sought_symbols;
    struct buffer symbols;
};

/* All zeros before the first reading. */
struct kernel_modules {
    VECTOR(struct kernel_module) known;
    uint64_t read_ns;
};

/* Takes the text of /proc/modules, whose reading began at `now_ns`. */
void kernel_modules_update(struct kernel_modules *modules, const char *text, uint64_t now_ns);
void kernel_modules_free(struct kernel_modules *modules);

/* NULL if there was none, or if either of two may have had the address at that time. It holds until
 * the next update. */
struct kernel_module *kernel_modules_find(const struct kernel_modules *modules, uint64_t address,
                                          uint64_t time_ns);
