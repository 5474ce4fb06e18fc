/* Spends a fixed CPU time in one kind of place:
 *
 *     spinner sort | vdso | plt | signal | frameless
 *     spinner library PATH [delete | REPLACEMENT] */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

/* A static program loads none. */
#ifdef NO_LIBRARIES
#define dlopen(path, flags) NULL
#endif

static volatile long sink;

static bool has_time_left(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec == 0 && used.tv_nsec < 500000000;
}

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

SEPARATE static void *sort_numbers(void *argument)
{
    int numbers[20000];
    while (has_time_left()) {
        for (unsigned i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
            numbers[i] = (int)(i * 7919 % 10007);
        qsort(numbers, sizeof(numbers) / sizeof(numbers[0]), sizeof(numbers[0]), compare);
    }
    return argument;
}

SEPARATE static void sort_in_two_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sort_numbers, NULL);
    sort_numbers(NULL);
    pthread_join(thread, NULL);
}

SEPARATE static void read_the_clock(void)
{
    for (struct timespec now; has_time_left();) {
        for (int i = 0; i < 100000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    }
}

SEPARATE static void call_through_the_plt(void)
{
    while (has_time_left()) {
        for (int i = 0; i < 1000000; i++)
            sink = labs(i);
    }
}

SEPARATE static void spin_in_handler(int number)
{
    while (has_time_left()) {
        for (int i = 0; i < 1000000; i++)
            sink += number;
    }
}

SEPARATE static void raise_a_signal(void)
{
    signal(SIGUSR1, spin_in_handler);
    raise(SIGUSR1);
}

/* Asking for its frame makes it keep a frame pointer, which the generated code leaves alone. */
SEPARATE static void call_generated_code(void)
{
    /* push %rdi; again: dec %rdi; jnz again; pop %rdi; ret */
    static const char code[] = "\x57\x48\xff\xcf\x75\xfb\x5f\xc3";
    void (*count_down)(long) = memcpy(mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                                      code, sizeof(code));
    sink = (long)__builtin_frame_address(0);
    while (has_time_left())
        count_down(1000000);
}

SEPARATE static void run_library(const char *path, const char *fate)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library || (fate && (strcmp(fate, "delete") == 0 ? unlink(path) : rename(fate, path))))
        exit(1);
    long (*run)(long) = dlsym(library, "library_run");
    while (has_time_left())
        run(1000000);
}

int main(int argc, char **argv)
{
    const char *place = argc > 1 ? argv[1] : "";
    if (strcmp(place, "sort") == 0)
        sort_in_two_threads();
    else if (strcmp(place, "vdso") == 0)
        read_the_clock();
    else if (strcmp(place, "plt") == 0)
        call_through_the_plt();
    else if (strcmp(place, "signal") == 0)
        raise_a_signal();
    else if (strcmp(place, "frameless") == 0)
        call_generated_code();
    else if (argc > 2)
        run_library(argv[2], argv[3]);
    else
        return 2;
    return 0;
}
