#include "symbolizer/base/huge_pages.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LEAST_BYTES = 2 << 20 };

static bool is_enabled;

void huge_pages_enable(void)
{
    /* Each then has a mapping of its own, which grows without a copy and is returned when freed. */
    mallopt(M_MMAP_THRESHOLD, LEAST_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * LEAST_BYTES);
    is_enabled = true;
}

void *huge_pages_advise(void *allocation, size_t size)
{
    if (!is_enabled || size < LEAST_BYTES)
        return allocation;
    /* Advice on a part would split the mapping, and realloc could no longer move it whole. */
    size_t before = (uintptr_t)allocation % (size_t)getpagesize();
    madvise((char *)allocation - before, before + malloc_usable_size(allocation), MADV_HUGEPAGE);
    return allocation;
}
