/* Is held up in the kernel, in two ways. It maps FILE, prints `ready`, and waits for SIGUSR1. Then
 * it reads the file's first byte, and waits 100 ms for a child of vfork. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline, used))

static volatile char sink;

KEPT void touch(const volatile char *page)
{
    sink = *page;
}

KEPT void lend_memory(void)
{
    /* NOLINTBEGIN(clang-analyzer-*): the child sleeps on purpose. */
    if (vfork() == 0) {
        usleep(100 * 1000);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*) */
    sink++;
}

int main(int argc, char **argv)
{
    int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    const char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return 2;
    sigset_t go;
    int number;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    sigwait(&go, &number);
    touch(page);
    lend_memory();
    return 0;
}
