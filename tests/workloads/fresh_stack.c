/* Takes page faults with its stack pointer in the absent page, as a thread whose stack grows. */
#include <alloca.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

enum { PAGE_BYTES = 4096 };

static volatile uintptr_t touched_page;

static __attribute__((noinline)) void grow_stack(size_t bytes)
{
    volatile char *lowest = alloca(bytes);
    *lowest = 1;
    touched_page = (uintptr_t)lowest / PAGE_BYTES;
}

int main(int argc, char **argv)
{
    (void)argv;
    while (clock() < CLOCKS_PER_SEC / 2) {
        grow_stack((size_t)argc * 16 * PAGE_BYTES);
        madvise((void *)((touched_page - 1) * PAGE_BYTES), (size_t)2 * PAGE_BYTES, MADV_DONTNEED);
    }
    return 0;
}
