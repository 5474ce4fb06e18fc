/* crowd THREADS ROUNDS FILE: many threads that hit one uprobe while they preempt each other.
 *
 * Until FILE exists, it calls probed_function now and then from warm_up. Then thread N, named
 * depth-N, runs its rounds below N frames of descend, so that a stack tells whose it is. Each round
 * calls probed_function; every eighth also calls getppid and sets the thread's name again. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline, used))

enum { MOST_THREADS = 64 };

static volatile uint64_t sink;
static long round_count;
static pthread_barrier_t start;

KEPT void probed_function(void)
{
    sink++;
}

KEPT void warm_up(const char *path)
{
    while (access(path, F_OK) != 0) {
        probed_function();
        usleep(100000);
    }
}

KEPT void run_rounds(const char *name)
{
    for (long round = 0; round < round_count; round++) {
        probed_function();
        if (round % 8 == 0) {
            sink += (uint64_t)getppid();
            prctl(PR_SET_NAME, name);
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
KEPT void descend(long depth, const char *name)
{
    if (depth > 1)
        descend(depth - 1, name);
    else
        run_rounds(name);
}

KEPT void *run_thread(void *depth)
{
    char name[32];
    snprintf(name, sizeof(name), "depth-%ld", (long)depth);
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&start);
    descend((long)depth, name);
    return NULL;
}

int main(int argc, char **argv)
{
    long thread_count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS)
        return 2;
    round_count = strtol(argv[2], NULL, 10);
    warm_up(argv[3]);

    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&start, NULL, (unsigned)thread_count);
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, run_thread, (void *)(i + 1));
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
