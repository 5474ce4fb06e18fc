/* Preloaded into a program: each SIGUSR1 takes 256 MB of memory, or gives them back. */
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

enum { BALLAST_BYTES = 256 << 20 };

static void toggle(int number)
{
    static void *ballast;
    (void)number;
    if (ballast)
        munmap(ballast, BALLAST_BYTES);
    ballast = ballast ? NULL
                      : mmap(NULL, BALLAST_BYTES, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

__attribute__((constructor)) static void install(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = toggle, .sa_flags = SA_RESTART}, NULL);
}
