/* Keeps step with the clock. `in_step spin|sleep MICROSECONDS COUNT` spends the first quarter of
 * that many periods in one function, and the rest in another. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEPT static __attribute__((noinline, used))
#define NS_PER_SECOND 1000000000L

static bool sleeps;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void wait_until(long time_ns)
{
    struct timespec time = {time_ns / NS_PER_SECOND, time_ns % NS_PER_SECOND};
    while (now_ns() < time_ns) {
        if (sleeps)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    }
}

KEPT void first_quarter(long start_ns, long period_ns)
{
    wait_until(start_ns + period_ns / 4);
}

KEPT void other_quarters(long start_ns, long period_ns)
{
    wait_until(start_ns + period_ns);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    sleeps = strcmp(argv[1], "sleep") == 0;
    long period_ns = strtol(argv[2], NULL, 10) * 1000;
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        long start_ns = now_ns() / period_ns * period_ns;
        first_quarter(start_ns, period_ns);
        other_quarters(start_ns, period_ns);
    }
    return 0;
}
