/* Takes resources as told on standard input, a line `WHAT MOST` at a time, until the kernel denies
 * it one. Answers `took COUNT`, and keeps them. Memory of any kind is counted in megabytes. */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, PAGE_BYTES = 4096, STACK_BYTES = 64 << 10 };

static void *rest(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static bool map(size_t size, int protection, int flags)
{
    return mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static bool start_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    return pthread_create(&thread, &attributes, rest, NULL) == 0;
}

static bool fill_cache(void)
{
    static const char zeros[MEGABYTE];
    int fd = open("cached", O_WRONLY | O_CREAT | O_APPEND, 0600);
    return fd >= 0 && write(fd, zeros, sizeof(zeros)) == sizeof(zeros) && close(fd) == 0;
}

static bool take(const char *what)
{
    if (strcmp(what, "threads") == 0)
        return start_thread();
    if (strcmp(what, "descriptors") == 0)
        return dup(STDIN_FILENO) >= 0;
    if (strcmp(what, "mappings") == 0)
        return map(PAGE_BYTES, PROT_NONE, MAP_SHARED | MAP_NORESERVE);
    if (strcmp(what, "address-space") == 0)
        return map(MEGABYTE, PROT_WRITE, MAP_PRIVATE);
    if (strcmp(what, "memory") == 0)
        return map(MEGABYTE, PROT_WRITE, MAP_PRIVATE | MAP_POPULATE);
    if (strcmp(what, "shared-memory") == 0)
        return map(MEGABYTE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE);
    return strcmp(what, "cache") == 0 && fill_cache();
}

int main(void)
{
    setlinebuf(stdout);
    puts("ready");
    for (char line[64]; fgets(line, sizeof(line), stdin);) {
        char *number = line;
        const char *what = strsep(&number, " ");
        long most = number ? strtol(number, NULL, 10) : 0, count = 0;
        while (count < most && take(what))
            count++;
        printf("took %ld\n", count);
    }
    return 0;
}
