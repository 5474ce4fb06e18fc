/* Prints `ready`, and spins for ever below 1,000 calls that are chosen at random, so that no two
 * samples have the same stack. */
#include <stdint.h>
#include <stdio.h>

#define KEPT static __attribute__((noipa, used))

static uint64_t state = 1;
static volatile uint64_t sink;

KEPT void go_left(int depth);
KEPT void go_right(int depth);

static inline __attribute__((always_inline)) void go_on(int depth)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    if (depth)
        (state >> 63 ? go_left : go_right)(depth - 1);
    for (int i = 0; !depth && i < 100000; i++)
        sink++;
}

void go_left(int depth)
{
    go_on(depth);
}

void go_right(int depth)
{
    go_on(depth);
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        go_left(1000);
}
