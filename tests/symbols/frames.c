/* Goes once through every kind of native frame, in few enough instructions to be single-stepped. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

static volatile long sink;

SEPARATE static long leaf(long value)
{
    return sink += value;
}

static long (*volatile indirect)(long) = leaf;

SEPARATE static long saves_registers(long seed)
{
    long first = indirect(seed);
    long second = indirect(first);
    long third = indirect(second);
    long fourth = indirect(third);
    long fifth = indirect(fourth);
    return indirect(fifth) + seed * first + second * third + fourth * fifth;
}

SEPARATE static long grows_its_frame(long size)
{
    volatile char *bytes = alloca(size);
    bytes[0] = 1;
    return saves_registers(size) + bytes[0];
}

/* gcc describes this frame with DWARF expressions. */
SEPARATE static long realigns_its_frame(long size)
{
#ifdef NO_REALIGNING
    return grows_its_frame(size) + 1;
#else
    _Alignas(64) volatile char aligned[64] = {0};
    volatile char *bytes = alloca(size);
    bytes[0] = 1;
    return grows_its_frame(size) + aligned[1] + bytes[0];
#endif
}

static int compare(const void *left, const void *right)
{
    return (int)(leaf(0) * 0) + *(const int *)left - *(const int *)right;
}

static void handle(int number)
{
    sink += number;
}

static void *run_thread(void *argument)
{
    sink += saves_registers(1);
    return argument;
}

int main(int argc, char **argv)
{
    sink = realigns_its_frame(100L * argc);
    int numbers[] = {3, 1, 2, 5, 4};
    qsort(numbers, 5, sizeof(numbers[0]), compare);
    signal(SIGUSR1, handle);
    raise(SIGUSR1);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);

    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, argv);
    pthread_join(thread, NULL);
#ifdef __GLIBC__
    if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork): its frame is unusual. */
        _exit(0);
    wait(NULL);
#endif
    return 0;
}
