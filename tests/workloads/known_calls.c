/* Native work of known amounts, in known call chains. It prints `ready` and, except for `spin`,
 * waits for a line of input, works, prints `done`, and waits for the input's end.
 *
 *     spin SECONDS     splits its CPU time 3:1 between outer_heavy and outer_light
 *     faults COUNT     touches that many new pages
 *     calls COUNT      calls probed_function that often
 *     syscalls COUNT   calls getppid that often */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline, used))

static volatile uint64_t sink;

/* As in a file whose constants share a segment with its code. */
__asm__(".pushsection .text\n.type among_code, @object\namong_code: .quad 7\n.popsection");

KEPT void inner_spin(void)
{
    for (int i = 0; i < 20011; i++)
        sink = sink * 31 + 7;
}

KEPT void outer_heavy(void)
{
    for (int i = 0; i < 3; i++)
        inner_spin();
}

KEPT void outer_light(void)
{
    inner_spin();
}

KEPT void touch_pages(long count)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = (size_t)count * page_bytes;
    volatile char *pages =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, bytes, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < bytes; offset += page_bytes)
        pages[offset] = 1;
}

KEPT void probed_function(void)
{
    sink++;
}

KEPT void make_calls(long count)
{
    while (count-- > 0)
        probed_function();
}

KEPT void make_syscalls(long count)
{
    while (count-- > 0)
        sink += (uint64_t)getppid();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long amount = strtol(argv[2], NULL, 10);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    if (strcmp(argv[1], "spin") == 0) {
        while (clock() < (clock_t)(strtod(argv[2], NULL) * CLOCKS_PER_SEC)) {
            for (int i = 0; i < 20; i++) {
                outer_heavy();
                outer_light();
            }
        }
        return 0;
    }
    getchar();
    if (strcmp(argv[1], "faults") == 0)
        touch_pages(amount);
    else if (strcmp(argv[1], "calls") == 0)
        make_calls(amount);
    else
        make_syscalls(amount);
    puts("done");
    while (getchar() != EOF) {
    }
    return 0;
}
