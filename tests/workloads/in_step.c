/* in_step spin|burst|sleep|fault AMOUNT PERIOD...: work that keeps step with a sampler.
 *
 * For each period in turn, a thread named after it spends the first quarter of every period in one
 * function and the rest in another. Then it prints the period and the first one's true share.
 *
 *     spin    by the clock, for AMOUNT nanoseconds of CPU time
 *     burst   the same, but it sleeps as long after each period
 *     sleep   by the clock, for AMOUNT nanoseconds, among threads that never wake
 *     fault   by page faults, of which it makes AMOUNT */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline, used))
#define NS_PER_SECOND 1000000000L

enum { IDLE_THREADS = 40, PAGE_BYTES = 4096 };

static enum { SPIN, BURST, SLEEP, FAULT } kind;
static const char *const kinds[] = {"spin", "burst", "sleep", "fault"};
static long amount;
static long fault_count;
static volatile char page[PAGE_BYTES] __attribute__((aligned(PAGE_BYTES)));

static long read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static long position(void)
{
    return kind == FAULT ? fault_count : read_ns(CLOCK_MONOTONIC);
}

static long spent(void)
{
    return kind <= BURST ? read_ns(CLOCK_THREAD_CPUTIME_ID) : position();
}

static void go_to(long end)
{
    struct timespec time = {end / NS_PER_SECOND, end % NS_PER_SECOND};
    while (position() < end) {
        if (kind == SLEEP)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
        if (kind == FAULT) {
            madvise((void *)page, PAGE_BYTES, MADV_DONTNEED);
            page[0] = 1;
            fault_count++;
        }
    }
}

KEPT void first_quarter(long start, long period)
{
    go_to(start + period / 4);
}

KEPT void other_quarters(long start, long period)
{
    go_to(start + period);
}

static void *repeat(void *period_text)
{
    pthread_setname_np(pthread_self(), period_text);
    long period = strtol(period_text, NULL, 10);
    long begin = spent(), now = begin, in_first = 0;
    while (now - begin < amount) {
        long start = kind == BURST ? position() : position() / period * period;
        first_quarter(start, period);
        in_first += spent() - now;
        other_quarters(start, period);
        if (kind == BURST)
            usleep((useconds_t)(period / 1000));
        now = spent();
    }
    printf("%ld %f\n", period, (double)in_first / (double)(now - begin));
    return NULL;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    while (kind < FAULT && strcmp(argv[1], kinds[kind]) != 0)
        kind++;
    amount = strtol(argv[2], NULL, 10);
    pthread_t thread;
    for (int i = 0; kind == SLEEP && i < IDLE_THREADS; i++)
        pthread_create(&thread, NULL, idle, NULL);
    for (int i = 3; i < argc; i++) {
        if (pthread_create(&thread, NULL, repeat, argv[i]) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}
