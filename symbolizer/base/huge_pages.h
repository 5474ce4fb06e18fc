/* Transparent huge pages for large allocations. Tables of millions are read at random, and with
 * small pages most reads miss the TLB as well as the cache. They cost up to 2 MB for each
 * allocation, so they are off unless the process asks. */
#pragma once

#include <stddef.h>

/* For all later allocations of memory.h. Call it before starting threads. */
void huge_pages_enable(void);

/* For memory.c: `allocation` is from malloc, and was asked for with this size. Returns it. */
void *huge_pages_advise(void *allocation, size_t size);
