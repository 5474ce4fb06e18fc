/* Uses native memory in known ways, as each line of its input says:
 *
 *   touch          allocates and frees one block
 *   kinds          each function `kept_*` keeps as many bytes as it says; `freed_*` give them back
 *   stream         `leak_some` keeps small blocks, while `churn` frees four times as many
 *   flood SECONDS  does little but allocate and free, for that much CPU time
 *   fork           a child waits for a second, and then floods */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART static __attribute__((noipa))

enum { BLOCK_BYTES = 1 << 20, BLOCK_COUNT = 4, SMALL_BYTES = 1000, SMALL_COUNT = 4000 };

static void *volatile sink;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static char *map(size_t bytes, int protection)
{
    return mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* From the allocator if it has them, and else from the C++ library. */
static void *(*new_array)(size_t bytes);
static void (*delete_array)(void *block);

/* clang-format off */
APART void kept_malloc(void) { sink = malloc(BLOCK_BYTES); }
APART void kept_calloc(void) { sink = calloc(BLOCK_BYTES / 8, 8); }
APART void kept_realloc(void) { sink = NULL; sink = realloc(sink, BLOCK_BYTES); }
APART void kept_reallocarray(void) { sink = reallocarray(sink, BLOCK_BYTES / 8, 8); }
APART void kept_aligned_alloc(void) { sink = aligned_alloc(256, BLOCK_BYTES); }
APART void kept_posix_memalign(void) { (void)!posix_memalign((void **)&sink, 256, BLOCK_BYTES); }
APART void kept_valloc(void) { sink = valloc(BLOCK_BYTES); }
APART void kept_new(void) { sink = new_array(BLOCK_BYTES); }
APART void kept_mmap(void) { sink = map(BLOCK_BYTES, PROT_READ | PROT_WRITE); }
APART void freed_malloc(void) { sink = malloc(BLOCK_BYTES); free(sink); }
APART void freed_by_realloc(void) { sink = malloc(BLOCK_BYTES); }
APART void freed_aligned_alloc(void) { sink = aligned_alloc(256, BLOCK_BYTES); free(sink); }
APART void freed_new(void) { sink = new_array(BLOCK_BYTES); delete_array(sink); }
APART void freed_mmap(void) { munmap(map(BLOCK_BYTES, PROT_READ), BLOCK_BYTES); }
APART void only_reserved(void) { sink = map(BLOCK_BYTES, PROT_NONE); }
APART void touch(void) { sink = malloc(BLOCK_BYTES); free(sink); }
APART void leak_some(void) { sink = malloc(SMALL_BYTES); }
APART void leak_more(void) { sink = malloc(20 * SMALL_BYTES); }
APART void churn(void) { sink = malloc(SMALL_BYTES); free(sink); }
/* clang-format on */

APART void trimmed_mmap(void)
{
    char *mapped = map(4L * BLOCK_BYTES, PROT_READ);
    munmap(mapped, BLOCK_BYTES);
    munmap(mapped + 2L * BLOCK_BYTES, 2L * BLOCK_BYTES);
}

APART void *free_elsewhere(void *block)
{
    free(block);
    return NULL;
}

APART void freed_by_another_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, free_elsewhere, malloc(BLOCK_BYTES));
    pthread_join(thread, NULL);
}

APART void refused(void)
{
    sink = aligned_alloc(256, (size_t)1 << 60);
}

static void use_each_kind(void)
{
    static void (*const kinds[])(void) = {kept_malloc,       kept_calloc,
                                          kept_realloc,      kept_aligned_alloc,
                                          kept_valloc,       kept_posix_memalign,
                                          kept_new,          kept_mmap,
                                          freed_malloc,      freed_aligned_alloc,
                                          freed_new,         freed_by_another_thread,
                                          freed_mmap,        freed_by_realloc,
                                          kept_reallocarray, only_reserved,
                                          trimmed_mmap,      refused};
    for (int round = 0; round < BLOCK_COUNT; round++) {
        for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
            kinds[i]();
    }
    printf("done %d\n", BLOCK_BYTES * BLOCK_COUNT);
}

static void stream(void)
{
    for (int i = 0; i < SMALL_COUNT; i++) {
        leak_some();
        for (int j = 0; j < 4; j++)
            churn();
    }
    printf("done %d\n", SMALL_BYTES * SMALL_COUNT);
}

/* Says how many blocks it took in a second of CPU time. It always holds some, for a while each. */
APART void flood(double seconds)
{
    static void *held[4096];
    long count = 0;
    double start = cpu_seconds();
    while (cpu_seconds() < start + seconds) {
        for (size_t i = 0; i < sizeof(held) / sizeof(*held); i++, count++) {
            free(held[i]);
            held[i] = malloc(100);
        }
        leak_more();
    }
    double rate = (double)count / (cpu_seconds() - start);
    for (size_t i = 0; i < sizeof(held) / sizeof(*held); i++) {
        free(held[i]);
        held[i] = NULL;
    }
    /* Last, as a test may end its recording on this line. */
    printf("rate %.0f\n", rate);
}

static void flood_in_child(void)
{
    if (fork() == 0) {
        sleep(1);
        flood(0.15);
        _exit(0);
    }
    wait(NULL);
}

int main(void)
{
    void *operators =
        dlsym(RTLD_DEFAULT, "_Znam") ? RTLD_DEFAULT : dlopen("libstdc++.so.6", RTLD_NOW);
    new_array = dlsym(operators, "_Znam");
    delete_array = dlsym(operators, "_ZdaPv");
    setvbuf(stdout, NULL, _IONBF, 0);
    setvbuf(stdin, NULL, _IONBF, 0);
    puts("ready");
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        if (strcmp(line, "kinds\n") == 0)
            use_each_kind();
        else if (strcmp(line, "stream\n") == 0)
            stream();
        else if (strcmp(line, "fork\n") == 0)
            flood_in_child();
        else if (strcmp(line, "touch\n") == 0)
            touch();
        else if (strncmp(line, "flood ", 6) == 0)
            flood(strtod(line + 6, NULL));
        else
            break;
    }
    return 0;
}
