/* A place that is asked for a debug file when no folder has it. It is called from any thread. */
#pragma once

#include "symbolizer/elf/parser/protocol.h"

#include <stdatomic.h>

/* The monotonic time from which a file that was not there is worth asking for again. */
typedef atomic_uint_fast64_t debug_news_ns;
#define DEBUG_NEWS_NEVER 0
/* The file is on its way. The time will change. */
#define DEBUG_NEWS_AWAITED UINT64_MAX

struct debug_source {
    void *context;
    /* Files that have their symbols, but no DWARF, are asked about too. */
    bool wants_lines;
    /* Returns a descriptor, which is the caller's, or -1. `path` is that of the stripped file. May
     * set `*news` to a time that outlives the cache. */
    int (*find)(void *context, const struct elf_build_id *id, const char *path,
                const debug_news_ns **news);
    /* What it gave is not the debug file of that build id. */
    void (*reject)(void *context, const struct elf_build_id *id);
};
